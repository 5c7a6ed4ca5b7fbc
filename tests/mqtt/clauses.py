"""The numbered statements of MQTT 3.1.1 and 5.0, and the mark that ties a test to them.

"3.1.2-4" is the standards' [MQTT-3.1.2-4]. A name without a dash is a section whose rule has no
number of its own.
"""

import pytest

from harness import V5, V311

# Each section's last statement. Numbers start at 1.
_LAST = {
    V311: """
        1.5.3-3 2.2.2-2 2.3.1-7 3.1.0-2 3.1.2-24 3.1.3-11 3.1.4-5 3.2.0-1 3.2.2-6 3.3.1-12 3.3.2-3
        3.3.4-1 3.3.5-2 3.6.1-1 3.8.1-1 3.8.3-4 3.8.4-6 3.9.3-2 3.10.1-1 3.10.3-2 3.10.4-6 3.12.4-1
        3.14.1-1 3.14.4-3 4.1.0-2 4.3.1-1 4.3.2-2 4.3.3-2 4.4.0-1 4.5.0-2 4.6.0-6 4.7.1-3 4.7.2-1
        4.7.3-4 4.8.0-2 6.0.0-4 7.0.0-2 7.1.1-1 7.1.2-1""",
    V5: """
        1.5.4-3 1.5.5-1 1.5.7-1 2.1.3-1 2.2.1-6 2.2.2-1 3.1.0-2 3.1.2-30 3.1.3-12 3.1.4-6 3.2.0-2
        3.2.2-22 3.3.1-13 3.3.2-20 3.3.4-10 3.4.2-3 3.5.2-3 3.6.1-1 3.6.2-3 3.7.2-3 3.8.1-1 3.8.3-5
        3.8.4-8 3.9.2-2 3.9.3-2 3.10.1-1 3.10.3-2 3.10.4-6 3.11.2-2 3.11.3-2 3.12.4-1 3.14.0-1
        3.14.1-1 3.14.2-4 3.14.4-3 3.15.1-1 3.15.2-3 4.1.0-2 4.2.0-1 4.3.1-1 4.3.2-5 4.3.3-13
        4.4.0-2 4.5.0-2 4.6.0-6 4.7.0-1 4.7.1-2 4.7.2-1 4.7.3-4 4.8.2-6 4.9.0-3 4.12.0-7 4.12.1-2
        4.13.1-1 4.13.2-1 6.0.0-4""",
}

# The statements that no test here can hold the broker to, by reason.
NOT_APPLICABLE = {
    V311: {
        "binds the client, and a server cannot see it broken":
            "2.3.1-2 2.3.1-3 3.14.4-1 4.5.0-2 7.1.2-1",
        "binds a server without wildcards; this one has them": "3.8.3-2",
        "binds a bridge to be a good client too, which tests/bridges checks against Mosquitto":
            "7.0.0-1",
    },
    V5: {
        "the standard skips this number": "2.2.1-1",
        "binds the client, and a server cannot see it broken":
            "3.2.2-4 3.2.2-5 3.3.2-10 3.3.4-8 4.5.0-2",
        "applies where a server lacks a QoS or retained messages; this one has them all":
            "3.2.2-9 3.2.2-10 3.2.2-11 3.2.2-12 3.2.2-13 3.2.2-14",
        "applies once an authentication method is accepted; this server refuses them all":
            "3.1.2-30 3.15.2-1 3.15.2-2 3.15.2-3 4.12.0-2 4.12.0-3 4.12.0-4 4.12.0-5 4.12.1-1 "
            "4.12.1-2",
        "applies to a server that sends one copy per subscription; this one merges them": "3.3.4-5",
    },
}

# Statements that are the same in both standards, and are tested in ../transport/test_websocket.py.
WEBSOCKET_TESTS = {
    "6.0.0-1": "test_a_text_frame_ends_the_connection",
    "6.0.0-2": "test_packets_need_not_line_up_with_frames",
    "6.0.0-3": "test_a_bad_upgrade_names_the_header",
    "6.0.0-4": "test_the_subprotocol_is_agreed",
}

VERSION_NAMES = {V311: "3.1.1", V5: "5.0"}


def statements(version):
    sections = (name.split("-") for name in _LAST[version].split())
    return {f"{section}-{n}" for section, last in sections for n in range(1, int(last) + 1)}


def clause(v311="", v5=""):
    """Says which statements a test checks, and runs it once in each version that is given."""
    names = {version: text.split() for version, text in ((V311, v311), (V5, v5)) if text}

    def mark(test):
        test.clauses = names
        return pytest.mark.parametrize("version", names, ids=VERSION_NAMES.get)(test)

    return mark


both_versions = pytest.mark.parametrize("version", VERSION_NAMES, ids=VERSION_NAMES.get)
