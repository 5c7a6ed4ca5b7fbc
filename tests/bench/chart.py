"""Draws docs/images/performance.svg from the first table of docs/performance.md.

    /usr/bin/python3 tests/bench/chart.py
"""

import itertools
from html import escape
from pathlib import Path
from typing import Iterator

DOCS = Path(__file__).resolve().parents[2] / "docs"
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 290, 70, 56, 26


def first_table(text: str) -> list[dict[str, str]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), text.splitlines())
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")]
                        for line in itertools.takewhile(lambda line: line.startswith("|"), lines))
    return [dict(zip(header, row)) for row in rows]


def draw(ratios: dict[str, float]) -> Iterator[str]:
    height = TOP + ROW * len(ratios) + 28
    scale = (WIDTH - LEFT - RIGHT) / max(ratios.values())
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
           f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#1f2933" role="img">')
    yield "<title>The best peer's cost over ours, by load</title>"
    yield f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>'
    yield ('<text x="16" y="30" font-size="15" font-weight="bold">'
           "The best peer's cost over ours: longer is better</text>")
    for number, (load, ratio) in enumerate(ratios.items()):
        y = TOP + ROW * number
        yield f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{escape(load)}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.0f}" height="19" fill="#0f766e"/>'
        yield f'<text x="{LEFT + ratio * scale + 6:.0f}" y="{y + 14}">{ratio:.1f}×</text>'
    par = f"{LEFT + scale:.0f}"
    yield f'<path d="M{par} {TOP - 8}V{height - 28}" stroke="#ea580c" stroke-dasharray="4 3"/>'
    yield f'<text x="{par}" y="{height - 12}" text-anchor="middle">equal</text>'
    yield "</svg>"


def main() -> None:
    rows = first_table((DOCS / "performance.md").read_text(encoding="utf-8"))
    lines = draw({row["Load"]: float(row["Ratio"]) for row in rows})
    (DOCS / "images/performance.svg").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
