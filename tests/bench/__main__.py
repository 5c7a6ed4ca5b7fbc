"""Measures the product beside other brokers. Tables go to standard output, as Markdown."""

import argparse
import importlib
import os
import resource
import sys
from pathlib import Path
from types import ModuleType

from .load import LoadFailed
from .suite import Bench
from .targets import CommandPeer, MosquittoPeer, RunningPeer

DEFAULT_SCENARIOS = ["throughput", "memory"]


def find_scenarios() -> dict[str, ModuleType]:
    return {path.stem: importlib.import_module(f"bench.scenarios.{path.stem}")
            for path in sorted(Path(__file__).with_name("scenarios").glob("[a-z]*.py"))}


def summary(scenario: ModuleType) -> str:
    return scenario.__doc__.splitlines()[0]


def parse_arguments(scenarios: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="scenarios:\n" + "".join(f"  {name:14}{summary(scenario)}\n"
                                        for name, scenario in scenarios.items()))
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=DEFAULT_SCENARIOS,
                        help=f"or all (default: {' '.join(DEFAULT_SCENARIOS)})")
    parser.add_argument("--rounds", type=int, default=Bench.rounds,
                        help="runs of each measurement (default: %(default)s)")
    parser.add_argument("--duration", type=float, default=Bench.duration, metavar="SECONDS",
                        help="of each run (default: %(default)s)")
    parser.add_argument("--peer", type=RunningPeer, action="append", default=[],
                        metavar="NAME=URL,PID", help="also measure this running broker")
    parser.add_argument("--peer-command", type=CommandPeer, action="append", dest="peer",
                        metavar="NAME=COMMAND",
                        help="also start and measure this one; {port} is replaced, as are "
                             "{tls_port}, {ws_port}, {cert}, {key} and {dir} where present")
    parser.add_argument("--no-mosquitto", action="store_true", help="leave Mosquitto out")
    parser.add_argument("--no-pin", action="store_true", help="let brokers use every core")
    arguments = parser.parse_args()
    if arguments.scenarios == ["all"]:
        arguments.scenarios = list(scenarios)
    for name in arguments.scenarios:
        if name not in scenarios:
            parser.error(f"no scenario {name}; there are {', '.join(scenarios)}")
    if arguments.rounds < 1 or not arguments.duration > 0:
        parser.error("--rounds and --duration must be above 0")
    return arguments


def describe_machine() -> str:
    models = [line.partition(":")[2].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    system = os.uname()
    return (f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else system.machine}, "
            f"{system.sysname} {system.release}, initial load average {os.getloadavg()[0]:.1f}")


def main() -> int:
    scenarios = find_scenarios()
    arguments = parse_arguments(scenarios)
    # For the peers, which inherit it.
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    mosquittos = [] if arguments.no_mosquitto else [MosquittoPeer(False), MosquittoPeer(True)]
    bench = Bench(mosquittos + arguments.peer, arguments.rounds, arguments.duration,
                  not arguments.no_pin)
    print(f"Medians of {bench.rounds} on {describe_machine()}.\n")
    for name in arguments.scenarios:
        print(f"## {name}\n\n{summary(scenarios[name])}\n")
        try:
            scenarios[name].run(bench)
        except LoadFailed as error:
            print(f"Failed: {error}\n")
            bench.failed = True
    return int(bench.failed)


if __name__ == "__main__":
    sys.exit(main())
