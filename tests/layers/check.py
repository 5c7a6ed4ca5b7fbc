"""Checks the C sources against the table beside this file.

    check.py BUILD       check; BUILD holds the compiled libraries
    check.py --circles   print the largest circle of modules inside each folder

It reads the sources as clang-format leaves them, so it sees the files of every platform.
"""
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename, dirname

Graph = dict[str, set[str]]
Sources = dict[str, str]  # the text of each path

INCLUDE = re.compile(r'^\s*#\s*include "(.+)"', re.M)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
DIRECTIVE = re.compile(r"^\s*#(?:.*\\\n)*.*", re.M)
ATTRIBUTE = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\) ?")
FUNCTION = re.compile(r"^(?!static|typedef)(?:\w+[\s*]+)+(\w+)\((?!\*)[^;{}]*\)\s*([;{])", re.M)
BY_TYPEDEF = re.compile(r"^\w+_fn (\w+)(;)", re.M)
PLATFORM = re.compile(r"_(linux|portable|posix|windows)$")
ENTRY_POINTS = {"main", "wmain"}


@dataclass
class Table:
    uses: Graph = field(default_factory=dict)
    public: dict[str, list[str]] = field(default_factory=dict)
    prefix: dict[str, list[str]] = field(default_factory=dict)
    exempt: dict[str, list[str]] = field(default_factory=dict)


def read_table(text: str) -> Table:
    sections: dict[str, dict[str, list[str]]] = {name: {} for name in vars(Table())}
    rows = None
    for number, line in enumerate(text.splitlines(), 1):
        line = line.partition("#")[0].strip()
        key, colon, words = line.partition(":")
        if line.strip("[]") in sections:
            rows = sections[line.strip("[]")]
        elif rows is not None and colon and key not in rows:
            rows[key] = words.split()
        elif line:
            sys.exit(f"table, line {number}: expected [SECTION], or NAME: WORDS with a new name")
    uses = {
        folder: {f"{dirname(folder)}/{name}".lstrip("/") for name in names}
        for folder, names in sections.pop("uses").items()
    }
    return Table(uses, **sections)


def reachable(graph: Graph, start: str) -> set[str]:
    found: set[str] = set()
    pending = [start]
    while pending:
        new = graph.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def circles(graph: Graph) -> list[list[str]]:
    """The sets of nodes that all reach each other, largest first."""
    reach = {node: reachable(graph, node) for node in graph}
    groups = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in graph}
    return sorted((sorted(g) for g in groups if len(g) > 1), key=lambda g: (-len(g), g))


def inside(path: str, folder: str) -> bool:
    return path.startswith(folder + "/")


def is_test(path: str) -> bool:
    return path.endswith("_test.c") or basename(path).startswith("test_")


def matches(path: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def module(path: str) -> str:
    return PLATFORM.sub("", path.rpartition(".")[0])


def includes(sources: Sources) -> Iterator[tuple[str, str]]:
    for path, text in sources.items():
        for header in INCLUDE.findall(text):
            yield path, header


def functions(text: str, ending: str) -> list[str]:
    """The external functions that text declares (ending ";") or defines (ending "{")."""
    for noise in COMMENT_OR_LITERAL, DIRECTIVE, ATTRIBUTE:
        text = noise.sub("", text)
    found = FUNCTION.findall(text) + BY_TYPEDEF.findall(text)
    return [name for name, end in found if end == ending]


def check_rows(table: Table, sources: Sources) -> Iterator[str]:
    folders = {str(folder) for path in sources for folder in Path(path).parents[:-1]}
    for folder in sorted(folders - set(table.uses)):
        yield f"{folder}/ needs a row in tests/layers/table"
    for folder in sorted(set(table.uses).union(*table.uses.values(), table.public) - folders):
        yield f"the table names {folder}/, which holds no C file"


def check_circles(table: Table, _: Sources) -> Iterator[str]:
    """Includes follow the table, so a table without a circle leaves none between folders."""
    for circle in circles(table.uses):
        yield f"the table allows a circle between {', '.join(circle)}"


def check_direction(table: Table, sources: Sources) -> Iterator[str]:
    for path, header in includes(sources):
        if header not in sources:
            yield f'{path}: "{header}" is not a path from the top of the repository'
            continue
        if inside(dirname(header) + "/", dirname(path)):
            continue
        if inside(path, dirname(header)):
            yield f"{path} must not include {header}, which is in a folder that contains it"
            continue
        ours, theirs = next(
            (str(a), str(b))
            for a, b in zip(Path(path).parents[::-1], Path(header).parents[::-1])
            if a != b
        )
        for_tests = is_test(path) and inside(header, "common/testing")
        if theirs not in reachable(table.uses, ours) and not for_tests:
            yield f"{path} must not include {header}: {ours}/ does not use {theirs}/"


def check_public(table: Table, sources: Sources) -> Iterator[str]:
    for path, header in includes(sources):
        for folder, patterns in table.public.items():
            if not inside(header, folder) or inside(path, folder):
                continue
            if not matches(header.removeprefix(folder + "/"), patterns):
                yield f"{path} must not include {header}, which is private to {folder}/"


def check_declarations(_: Table, sources: Sources) -> Iterator[str]:
    definers = defaultdict(set)
    declarers = defaultdict(set)
    for path, text in sources.items():
        if not is_test(path):
            for name in functions(text, "{"):
                definers[name].add(path)
            for name in functions(text, ";"):
                declarers[name].add(path)
    for name in sorted(definers.keys() - ENTRY_POINTS):
        for path in sorted(definers[name]):
            own = module(path) + ".h"
            if declarers[name] != {own}:
                found = ", ".join(sorted(declarers[name])) or "no header"
                yield f"{path}: {name}() belongs in {own} alone, but is declared in {found}"
    for name in sorted(declarers.keys() - definers.keys()):
        yield f"{', '.join(sorted(declarers[name]))}: {name}() is defined nowhere"


def check_sources(table: Table, sources: Sources) -> Iterator[str]:
    exempt = table.exempt.get("all", [])
    sources = {path: text for path, text in sources.items() if not matches(path, exempt)}
    for check in check_rows, check_circles, check_direction, check_public, check_declarations:
        yield from check(table, sources)


def check_prefixes(table: Table, build: Path) -> Iterator[str]:
    for library, prefixes in table.prefix.items():
        command = ["nm", "--extern-only", "--defined-only", "--just-symbols", str(build / library)]
        for symbol in subprocess.check_output(command, text=True).split():
            if not symbol.removeprefix("__odr_asan.").startswith(tuple(prefixes)):
                yield f"{library}: {symbol} does not start with {' or '.join(prefixes)}"


def module_circles(sources: Sources) -> dict[str, list[str]]:
    """The largest circle of modules in each folder that has one."""
    graph: Graph = defaultdict(set)
    for path, header in includes(sources):
        if dirname(path) == dirname(header) and not is_test(path):
            graph[module(path)].add(module(header))
    largest: dict[str, list[str]] = {}
    for circle in circles(graph):
        largest.setdefault(dirname(circle[0]), [basename(name) for name in circle])
    return largest


def read_sources(root: Path) -> Sources:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output([*command, "*.[ch]", "*.def"], cwd=root, text=True)
    return {
        path: (root / path).read_text(encoding="utf-8")
        for path in sorted(listed.split("\0"))
        if (root / path).is_file()
    }


def main() -> int:
    here = Path(__file__).resolve().parent
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sources = read_sources(here.parents[1])
    if sys.argv[1] == "--circles":
        for folder, names in module_circles(sources).items():
            print(f"{folder}: {len(names)} ({', '.join(names)})")
        return 0
    table = read_table((here / "table").read_text(encoding="utf-8"))
    status = 0
    for problems in check_sources(table, sources), check_prefixes(table, Path(sys.argv[1])):
        for problem in problems:
            print(problem, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
