"""Every numbered statement is tested, or is listed with the reason why it cannot be."""

import importlib
from pathlib import Path

from clauses import NOT_APPLICABLE, WEBSOCKET_TESTS, both_versions, statements
from packet_cases import CASES


def claimed(version):
    names = {name for case in CASES if case.version == version for name in case.clauses}
    for path in Path(__file__).parent.glob("test_*.py"):
        for name, test in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_"):
                names.update(getattr(test, "clauses", {}).get(version, ()))
    websocket = (Path(__file__).parents[1] / "transport/test_websocket.py").read_text()
    names.update(name for name, test in WEBSOCKET_TESTS.items() if f"def {test}(" in websocket)
    return {name for name in names if "-" in name}


@both_versions
def test_every_statement_is_accounted_for_once(version):
    excused = set(" ".join(NOT_APPLICABLE[version].values()).split())
    assert claimed(version) | excused == statements(version)
    assert not claimed(version) & excused
