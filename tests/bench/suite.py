"""Interleaved measurements, and their tables."""

import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Callable, Iterable, Mapping, Optional, Sequence

from .load import Load, LoadFailed, Result
from .targets import Contender, Product

Metric = Callable[[Result], float]


def cpu_per_message(result: Result) -> float:
    return result["cpuUsPerMessage"]


def show(value: object) -> str:
    """Three significant digits for a fraction, and all of a whole number's."""
    if value is None:
        return "–"
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:#.3g}"
    return f"{value:,.0f}" if isinstance(value, (int, float)) else str(value)


@dataclass
class Cell:
    """The runs of one load on one contender. One failure voids them all."""

    results: list[Result] = field(default_factory=list)
    failure: str = ""

    def median(self, metric: Metric) -> Optional[float]:
        sound = self.results and not self.failure
        return float(statistics.median(map(metric, self.results))) if sound else None


@dataclass
class Comparison:
    rows: Sequence[str]
    ours: Sequence[str]
    peers: Sequence[str]
    cells: dict[tuple[str, str], Cell] = field(default_factory=lambda: defaultdict(Cell))

    def medians(self, row: str, names: Iterable[str], metric: Metric) -> list[Optional[float]]:
        return [self.cells[row, name].median(metric) for name in names]


@dataclass
class Bench:
    peers: Sequence[Contender]
    rounds: int = 3
    duration: float = 1.5
    pin: bool = True
    failed: bool = False

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
        print(f"### {title}\n")
        print("".join(f"| {' | '.join(map(show, line))} |\n" for line in lines), flush=True)

    def compare(self, title: str, rows: Mapping[str, Load], metric: Metric = cpu_per_message, *,
                ours: Sequence[Contender] = (Product(),),
                peers: Optional[Sequence[Contender]] = None) -> Comparison:
        """Runs each row on each contender in turn, round after round, and prints the medians."""
        peers = self.peers if peers is None else peers
        comparison = Comparison(list(rows), [each.name for each in ours],
                                [each.name for each in peers])
        for number in range(self.rounds):
            for row, load in rows.items():
                for contender in (*ours, *peers):
                    print(f"round {number + 1}: {row}: {contender.name}", file=sys.stderr)
                    cell = comparison.cells[row, contender.name]
                    self._measure(contender, load, cell)
                    self.failed |= bool(cell.failure) and contender in ours
        self.costs(title, comparison, metric)
        for (row, name), cell in comparison.cells.items():
            if cell.failure:
                print(f"{row}, on {name}, failed: {cell.failure}\n")
        return comparison

    def _measure(self, contender: Contender, load: Load, cell: Cell) -> None:
        if cell.failure:
            return
        with contender.start() as target:
            if load.transport not in target.urls:
                return
            if self.pin:
                target.pin()
            try:
                cell.results.append(
                    target.run(load.with_defaults(duration=self.duration, warmup=0.3)))
            except LoadFailed as error:
                cell.failure = str(error)

    def costs(self, title: str, comparison: Comparison, metric: Metric) -> None:
        """A figure where less is better, with the best peer's over ours."""
        def line(row: str) -> list[object]:
            ours = comparison.medians(row, comparison.ours, metric)
            peers = comparison.medians(row, comparison.peers, metric)
            best = min((value for value in peers if value is not None), default=None)
            ratios = [best / value if best and value else None for value in ours]
            return [row, *ours, *peers, *(ratios if peers else [])]

        ratios = [f"Ratio, {name}" for name in comparison.ours] if comparison.peers else []
        self.table(title, ["Load", *comparison.ours, *comparison.peers,
                           *(["Ratio"] if len(ratios) == 1 else ratios)],
                   map(line, comparison.rows))

    def rates(self, comparison: Comparison) -> None:
        """Messages a second, marking those that the load generator may have held down."""
        def text(cell: Cell) -> str:
            limited = any(result["benchIsBottleneck"] for result in cell.results)
            return ("≥ " if limited else "") + show(cell.median(lambda run: run["perSecond"]))

        names = [*comparison.ours, *comparison.peers]
        self.table("Messages delivered a second", ["Load", *names],
                   ([row, *(text(comparison.cells[row, name]) for name in names)]
                    for row in comparison.rows))
