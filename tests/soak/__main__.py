"""Soaks two bridged brokers and a cluster of three in mixed traffic on loopback, and kills one
broker and one machine of the cluster again and again.

Fails if a delivery is lost, repeated or out of order, or if memory, descriptors, databases or the
cluster's log grow over the second half. Tables go to standard output, and the figures so far to
standard error.
"""

import argparse
import csv
import signal
import sys
from typing import Optional, TextIO

from . import report
from .course import Course, Outcome
from .gauges import Gauge
from .plan import SHORTEST_JUDGED_S, Plan

PROGRESS_S = 60


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--duration", type=float, default=Plan.duration_s, metavar="SECONDS",
                        help=f"growth is judged from {SHORTEST_JUDGED_S} on (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=Plan.seed,
                        help="fixes each client's choices, though not their timing "
                             "(default: %(default)s)")
    parser.add_argument("--pace", type=float, default=Plan.pace, metavar="FACTOR",
                        help="multiplies the rate of traffic (default: %(default)s)")
    parser.add_argument("--no-cluster", dest="cluster", action="store_false",
                        help="only the two brokers, which need no NATS")
    parser.add_argument("--samples", type=argparse.FileType("w", 1), metavar="FILE",
                        help="also write every measurement there, as CSV")
    arguments = parser.parse_args()
    if not (arguments.duration >= 1 and 0.1 <= arguments.pace <= 10):
        parser.error("--duration must be at least 1, and --pace from 0.1 to 10")
    return arguments


class Progress:
    def __init__(self, samples: Optional[TextIO]) -> None:
        self._writer = csv.writer(samples) if samples else None
        self._next_s = 0

    def __call__(self, now_s: float, gauges: list[Gauge]) -> None:
        rows = [[f"{now_s:.1f}", *report.latest(gauges)]]
        if not self._next_s:
            rows.insert(0, ["seconds", *(gauge.name for gauge in gauges)])
        if self._writer:
            self._writer.writerows(rows)
        if now_s >= self._next_s:
            self._next_s += PROGRESS_S
            for row in rows:
                print(*row, sep=" | ", file=sys.stderr)


def judge(plan: Plan, outcome: Outcome) -> int:
    """Prints the verdict, and returns the exit status."""
    print(f"{plan.duration_s:g} s with seed {plan.seed} at pace {plan.pace:g}: "
          "nothing acknowledged was lost, repeated at QoS 2 or out of order.\n")
    print(report.counts_table(outcome))
    if not plan.judges_flatness:
        print(f"Growth is not judged in a run of under {SHORTEST_JUDGED_S} s.")
        return 0
    print(report.flatness_table(outcome.gauges, plan.duration_s))
    growing = [gauge.name for gauge in outcome.gauges if not gauge.is_flat(plan.duration_s)]
    print(f"Not flat: {'; '.join(growing)}" if growing else "All is flat over the second half.")
    return 1 if growing else 0


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped
    plan = Plan(arguments.duration, arguments.seed, arguments.pace, arguments.cluster)
    return judge(plan, Course(plan, Progress(arguments.samples)).run())


if __name__ == "__main__":
    sys.exit(main())
