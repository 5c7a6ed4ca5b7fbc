"""Strikes a cluster of three with faults, and checks all that its clients were told.

Each seed has a cluster of its own, in network namespaces of its own, and they run side by side. A
seed fixes the faults and each client's choices, though not their timing.
"""

import argparse
import signal
import statistics
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Iterable, Sequence

from .course import RESTART, Course, Fault, Outcome, Plan, clock
from .kinds import KINDS

PAUSE_LIMIT_S = 15
SHOWN_VIOLATIONS = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/cluster/run", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4], metavar="N",
                        help="(default: 1 2 3 4)")
    parser.add_argument("--faults", type=int, default=4 * len(KINDS), metavar="N",
                        help="for each seed (default: %(default)s)")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND",
                       help=f"of {', '.join(KINDS)} (default: all)")
    kinds.add_argument("--rolling", dest="kinds", action="store_const", const=[RESTART],
                       help="drain and restart the machines in turn; no will may be published")
    parser.add_argument("--logs", type=Path, default=Path("build/cluster-logs"), metavar="DIR",
                        help="for the processes' logs (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    return arguments


def show_progress(seed: int, fault: Fault) -> None:
    pause = "" if fault.pause_s is None else f"; the others paused for {fault.pause_s:.1f} s"
    print(f"{clock(fault.struck_at)} seed {seed}: {fault.kind} of {fault.victims} for "
          f"{fault.healed_at - fault.struck_at:.1f} s, whole again "
          f"{fault.recovered_at - fault.healed_at:.1f} s later{pause}", file=sys.stderr)


def interrupt(*_: object) -> None:
    """Once, so that the run can stop its servers and say what it has seen."""
    ignore_interruptions()
    raise KeyboardInterrupt


def ignore_interruptions() -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)


def run(plan: Plan) -> Outcome:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, interrupt)
    return Course(plan, partial(show_progress, plan.seed)).run()


def spread(values: Iterable[float]) -> str:
    known = [value for value in values if value is not None]
    return f"{statistics.median(known):.1f}, {max(known):.1f}" if known else ""


def print_table(faults: Sequence[Fault]) -> None:
    print("Seconds, as the median and the worst:\n\n"
          "| Fault | Count | The others acknowledge nothing | QoS 0 between them stops "
          "| From the healing until all is whole |\n|---|---:|---:|---:|---:|")
    for kind in (*KINDS, RESTART):
        if some := [fault for fault in faults if fault.kind == kind]:
            print(f"| `{kind}` | {len(some)} | {spread(each.pause_s for each in some)} "
                  f"| {spread(each.qos0_pause_s for each in some)} "
                  f"| {spread(each.recovered_at - each.healed_at for each in some)} |")


def judge(outcomes: Sequence[Outcome]) -> int:
    """Prints the verdict, and returns the exit status."""
    faults = [fault for outcome in outcomes for fault in outcome.faults
              if fault.recovered_at < float("inf")]
    print_table(faults)
    print()
    for name, count in sum((Counter(outcome.counts) for outcome in outcomes), Counter()).items():
        print(f"{name}: {count:,}")
    print()
    for outcome in outcomes:
        for title, lines in (("losses inside NATS", outcome.nats_losses),
                             ("NATS servers that needed a restart", outcome.nats_restarts),
                             ("violations", outcome.violations)):
            if lines:
                print(f"Seed {outcome.seed}, {title}: {len(lines)}", *lines[:SHOWN_VIOLATIONS],
                      sep="\n  ")
    totals = {
        "violations": sum(len(outcome.violations) for outcome in outcomes),
        "losses inside NATS": sum(len(outcome.nats_losses) for outcome in outcomes),
        f"pauses over {PAUSE_LIMIT_S} s": sum((each.pause_s or 0) > PAUSE_LIMIT_S
                                              for each in faults),
    }
    print(f"{len(faults)} faults:", ", ".join(f"{count} {name}" for name, count in totals.items()))
    return int(any(totals.values()))


def main() -> int:
    arguments = parse_arguments()
    ignore_interruptions()  # Ctrl-C reaches each seed's process, which then reports here
    plans = [Plan(seed, arguments.faults, arguments.kinds, logs=arguments.logs)
             for seed in arguments.seeds]
    with ProcessPoolExecutor(len(plans)) as pool:
        return judge(list(pool.map(run, plans)))


if __name__ == "__main__":
    sys.exit(main())
