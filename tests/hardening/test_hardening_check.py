"""The check that the release stage runs notices each defence that is missing."""

import subprocess
from pathlib import Path

import pytest

SOURCE = """#include <stdio.h>
int main(int argc, char **argv) { char text[8]; sprintf(text, "%d", argc); return puts(text); }
"""
HARDENED = ("-O2 -fPIE -pie -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 "
            "-Wl,-z,relro,-z,now,-z,noexecstack").split()


def check(directory, *flags):
    subprocess.run(["cc", "-x", "c", "-", "-o", "program", *HARDENED, *flags], input=SOURCE,
                   text=True, cwd=directory, check=True)
    result = subprocess.run([Path(__file__).resolve().with_name("check"), "program"], cwd=directory,
                            text=True, capture_output=True)
    return result.returncode, result.stdout


def test_a_hardened_program_passes(tmp_path):
    assert check(tmp_path) == (0, "Hardened: program\n")


@pytest.mark.parametrize("flag, defence", [
    ("-no-pie", "PIE"),
    ("-Wl,-z,norelro", "RELRO"),
    ("-Wl,-z,lazy", "immediate binding"),
    ("-Wl,-z,execstack", "non-executable stack"),
    ("-fno-stack-protector", "stack protector"),
    ("-U_FORTIFY_SOURCE", "fortified calls"),
])
def test_a_missing_defence_is_named(tmp_path, flag, defence):
    assert check(tmp_path, flag) == (1, f"program: no {defence}\n")
