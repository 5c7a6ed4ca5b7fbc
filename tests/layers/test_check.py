"""Each rule of check.py fails on a tree that breaks it, and on no other."""

import subprocess

import pytest

from layers import check

TABLE = """
[uses]
lib:
app: lib
lib/low:
lib/mid: low
lib/high: mid
[public]
lib: lib.h low/*
[prefix]
part.o: bk_
"""
TREE = {
    "lib/lib.h": '#include "lib/high/high.h"\n',
    "lib/low/low.h": "/* int old(void); */\nconst char *low(int a,\n    void (*then)(void));\n",
    "lib/low/low_posix.c": "const char *low(int a, void (*then)(void))\n{\n}\n",
    "lib/mid/mid.h": "static inline int mid(void)\n{\n}\n",
    "lib/high/high.h": '#include "lib/low/low.h"\n',
    "app/main.c": '#include "lib/lib.h"\n#include "lib/low/low.h"\nint main(void)\n{\n}\n',
}


def problems(table=TABLE, files=None):
    return list(check.check_sources(check.read_table(table), TREE | (files or {})))


def test_a_tree_that_follows_the_table_passes():
    assert problems() == []


@pytest.mark.parametrize("path, text, expected", [
    ("lib/low/x.c", '#include "lib/mid/mid.h"', "lib/low/ does not use lib/mid/"),
    ("lib/low/x_test.c", '#include "lib/mid/mid.h"', "lib/low/ does not use lib/mid/"),
    ("lib/low/x.c", '#include "app/main.c"', "lib/ does not use app/"),
    ("lib/low/x.c", '#include "lib/lib.h"', "a folder that contains it"),
    ("lib/low/x.c", '#include "../mid/mid.h"', "not a path from the top"),
    ("app/x.c", '#include "lib/mid/mid.h"', "private to lib/"),
    ("lib/new/x.c", "", "lib/new/ needs a row"),
    ("lib/low/x.c", "int x(void)\n{\n}", "x() belongs in lib/low/x.h"),
    ("lib/low/x.h", "const char *low(int a, void (*then)(void));", "lib/low/low.h alone"),
    ("lib/low/x.h", "handler_fn low;", "lib/low/low.h alone"),
    ("lib/low/x.h", "int gone(void) __attribute__((format(printf, 1, 2)));", "defined nowhere"),
])
def test_a_file_that_breaks_a_rule_is_named(path, text, expected):
    [problem] = problems(files={path: text})
    assert expected in problem


@pytest.mark.parametrize("row, expected", [
    ("lib/low: high", "a circle between lib/high, lib/low, lib/mid"),
    ("lib/low: typo", "names lib/typo/"),
])
def test_a_wrong_table_is_refused(row, expected):
    [problem] = problems(TABLE.replace("lib/low:", row))
    assert expected in problem


def test_a_malformed_or_repeated_row_is_refused():
    with pytest.raises(SystemExit, match="line 2"):
        check.read_table("[uses]\nno colon")
    with pytest.raises(SystemExit, match="line 3"):
        check.read_table("[uses]\nlib:\nlib:")


def test_a_symbol_without_the_prefix_is_named(tmp_path):
    subprocess.run(["cc", "-xc", "-c", "-", "-o", tmp_path / "part.o"], check=True,
                   input=b"int bk_good, bad; static int own;")
    found = list(check.check_prefixes(check.read_table(TABLE), tmp_path))
    assert found == ["part.o: bad does not start with bk_"]


def test_the_largest_circle_of_modules_is_found():
    uses = {"a": "b", "b": "c", "c": "a", "d": "e", "e": "d", "f": "a"}
    files = {f"x/{name}.c": f'#include "x/{used}.h"' for name, used in uses.items()}
    assert check.module_circles(TREE | files) == {"x": ["a", "b", "c"]}
