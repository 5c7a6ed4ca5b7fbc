"""The library of a source is loaded at its first use."""

import re
from pathlib import Path

import jwt
import pytest
from logins import UNAVAILABLE, refusal

from harness import Ports, binary

# Claimed for this run, so that nothing listens there.
PORTS = Ports()
DEAD = f"127.0.0.1:{PORTS.take()}"

SECRET = "a secret that signs the tokens of this test"
SOURCES = {
    "libmariadb": {"backend": "mysql",
                   "sql": {"dsn": f"u:p@tcp({DEAD})/d", "passwordQuery": "SELECT 1"}},
    "libpq": {"backend": "postgres",
              "sql": {"dsn": f"postgres://u:p@{DEAD}/d", "passwordQuery": "SELECT 1"}},
    "libcurl": {"backend": "http", "http": {"url": f"http://{DEAD}/"}},
    "libjwt": {"backend": "jwt", "jwt": {"algorithm": "HS256", "secret": SECRET}},
}


def loaded(broker, program="brokerd"):
    maps = Path(f"/proc/{broker.pid(program)}/maps").read_text()
    return {library for library in [*SOURCES, "libarchive", "libnats"]
            if f"/{library}.so" in maps}


def spoil(library, directory):
    """Puts an empty file in the library's way, for a program that searches the directory."""
    name = re.search(rf"{library}\.so[.\d]+".encode(), binary("brokerd").read_bytes())
    path = directory / name[0].decode()
    path.touch()
    return path


def test_only_what_was_used_is_in_memory(make_broker):
    broker = make_broker()
    broker.connect(user=broker.add_user()).ping()
    assert loaded(broker) == loaded(broker, "adminsrv") == set()
    for count, source in enumerate(SOURCES.values(), 1):
        broker.api.post("settings/auth/test", source)
        assert loaded(broker) == set(list(SOURCES)[:count])


@pytest.mark.parametrize("library", SOURCES)
def test_without_its_library_a_source_refuses_and_says_why(make_broker, tmp_path, library):
    spoilt = spoil(library, tmp_path)
    broker = make_broker(config={"mqttAuth": SOURCES[library]},
                         env={"LD_LIBRARY_PATH": str(tmp_path)})
    login = {"username": "dev", "password": jwt.encode({"sub": "dev"}, SECRET)}
    code, event = refusal(broker, **login)
    assert (code, event["reason"]) == (UNAVAILABLE, "source_unavailable")
    assert f"cannot load the library {spoilt.name}" in event["detail"]
    assert spoilt.name in broker.api.post("settings/auth/test", SOURCES[library])["message"]

    spoilt.unlink()
    report = broker.api.post("settings/auth/test", SOURCES[library])
    assert loaded(broker) == {library} and "cannot load" not in str(report)
