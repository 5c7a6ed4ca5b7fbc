"""Reads cases/*.txt. A case is a heading and its indented steps:

    3.1.1 clauses | 5.0 clauses | title      a dash leaves that version out
        send BYTES
        expect BYTES      the next packet is this one
        accepted          CONNACK says yes
        refused [OLD] NEW CONNACK with this code in 3.1.1 and 5.0, then the end. Without OLD,
                          3.1.1 gets no CONNACK
        closed [CODE]     the end, in 5.0 after DISCONNECT with this code

A case that does not reach the end must leave the connection open, with nothing more to read.
BYTES is hex and 'text'; <...> puts a two-byte length in front, and (...) a variable one. P is
the empty properties of 5.0, V the protocol name and level, and ID a fresh client id.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from clauses import VERSION_NAMES
from harness import V5, packets, unique

_TOKEN = re.compile(r"'[^']*'|[<>()]|\w+")


@dataclass
class Case:
    version: int
    clauses: list
    title: str
    connected: bool
    steps: list

    def __str__(self):
        return f"{VERSION_NAMES[self.version]}:{self.clauses[0]}:{self.title}"


def assemble(source, version):
    macros = {"P": b"\0" if version == V5 else b"", "V": packets.string("MQTT") + bytes([version]),
              "ID": packets.string(unique("c"))}
    stack = [b""]
    for token in _TOKEN.findall(source):
        if token in "<(":
            stack.append(b"")
        elif token in ">)":
            inner = stack.pop()
            stack[-1] += (packets.u16 if token == ">" else packets.varint)(len(inner)) + inner
        elif token.startswith("'"):
            stack[-1] += token[1:-1].encode()
        else:
            stack[-1] += macros[token] if token in macros else bytes.fromhex(token)
    (whole,) = stack
    return whole


def _read(name, connected):
    text = (Path(__file__).parent / "cases" / name).read_text()
    for heading, body in re.findall(r"^([^#\n]*\|.*)\n((?: +\w+(?: [^|\n]*)?\n)+)", text, re.M):
        *clause_lists, title = (part.strip() for part in heading.split("|"))
        steps = [line.strip().partition(" ")[::2] for line in body.splitlines()]
        for version, clauses in zip(VERSION_NAMES, clause_lists, strict=True):
            if clauses != "-":
                yield Case(version, clauses.split(), title, connected, steps)


CASES = [*_read("connecting.txt", connected=False), *_read("connected.txt", connected=True)]
