"""A run's figures, as Markdown."""

from typing import Iterable, Sequence

from .course import Outcome
from .flatness import Band, Trend
from .gauges import Gauge


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def _number(value: float) -> str:
    return f"{round(value, 2) + 0:g}"


def _band(band: Band) -> str:
    return f"{_number(band.low)} to {_number(band.high)}"


def counts_table(outcome: Outcome) -> str:
    kinds = sorted({kind for counts in outcome.counts.values() for kind in counts})

    def row(kind: str) -> list[str]:
        return [kind, *(f"{counts[kind]:,}" if kind in counts else ""
                        for counts in outcome.counts.values())]

    return _table(["", *outcome.counts], map(row, kinds))


def flatness_table(gauges: list[Gauge], duration_s: float) -> str:
    def row(gauge: Gauge) -> list[str]:
        trend = Trend.of(gauge.samples, duration_s)
        return [gauge.name, _band(trend.before), _band(trend.after),
                _number(gauge.rise(duration_s)), _number(gauge.allowed_rise),
                "flat" if gauge.is_flat(duration_s) else "GROWS"]

    return _table(["", "Fourth sixth", "Last sixth", "Rise", "Allowed", ""], map(row, gauges))


def latest(gauges: list[Gauge]) -> list[str]:
    return [_number(gauge.samples[-1][1]) for gauge in gauges]
