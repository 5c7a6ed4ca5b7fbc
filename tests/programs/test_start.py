"""Flags, config.json, the first start and the log."""

import json
import os
import re
import resource
import shutil
import socket
import ssl
import stat
import subprocess

import pytest
from cryptography import x509

from harness import (DAEMONS, LAUNCHER, ROOT, TIMEOUT, Process, binary, is_listening,
                     make_certificate, wait_until)

CANNOT_START = 78
PROGRAMS = (*DAEMONS, LAUNCHER)


def run(program, *flags, cwd=None):
    return subprocess.run([binary(program), *map(str, flags)], capture_output=True, text=True,
                          cwd=cwd, timeout=TIMEOUT)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def listeners(broker):
    return ["-mqtt", f"{broker.host}:{broker.port}", f"--mqtts={broker.host}:{broker.tls_port}",
            "--web", f"{broker.host}:{broker.web_port}"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_and_version(program):
    version = re.search(r"project\(\w+ VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert run(program, "-version").stdout.split()[:2] == [program, version]
    shown = run(program, "--help")
    assert shown.returncode == 0 and "-web-tls ADDR" in shown.stdout


@pytest.mark.parametrize("flags, message", [
    (["-port", "1"], "unknown flag -port"),
    (["-mqtt"], "-mqtt needs a value"),
    (["start"], "unexpected argument start"),
    (["-check=no"], "-check takes no value"),
    (["-web", "9000"], '-web: "9000" is not an address'),
    (["-log-level", "loud"], "-log-level: must be debug, info, warn or error"),
])
def test_bad_flags_are_named_and_create_nothing(tmp_path, flags, message):
    result = run(LAUNCHER, "-config", tmp_path / "config.json", *flags)
    assert result.returncode == CANNOT_START and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_both_daemons_share_a_first_start(make_broker):
    broker = make_broker(start=False)
    broker.config_path.unlink()
    for name in DAEMONS:
        broker.spawn(name, *listeners(broker))
    wait_until(lambda: all(map(is_listening, (broker.port, broker.tls_port, broker.web_port))))

    config = broker.config
    assert config["auth"].pop("passwordHash").startswith("pbkdf2-sha256$210000$")
    assert config == {
        "dataDir": "data", "auth": {"username": "admin"},
        "mqtt": {"tcp": ":1883", "tls": ":8883"}, "web": {"addr": ":8567", "tlsAddr": ""},
        "tls": {"cert": "", "key": "", "selfSigned": True,
                "hosts": ["localhost", "127.0.0.1", "::1"]},
        "logLevel": "info", "logFormat": "text", "persistence": True}
    assert mode(broker.config_path) == mode(broker.data_dir / "key.pem") == 0o600
    assert mode(broker.data_dir) == mode(broker.run_dir) == 0o700
    assert broker.log().count("made the self-signed certificate") == 1
    for key, port in [("mqtt.tcp", broker.port), ("mqtt.tls", broker.tls_port),
                      ("web.addr", broker.web_port)]:
        broker.wait_log(f"{key}: listening on {broker.host}:{port}")
    assert broker.login(password="admin").get("profile")["passwordChangeRequired"]

    context = ssl.create_default_context(cafile=broker.data_dir / "cert.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    for host in config["tls"]["hosts"]:
        with context.wrap_socket(socket.create_connection((broker.host, broker.tls_port)),
                                 server_hostname=host) as secured:
            served = x509.load_der_x509_certificate(secured.getpeercert(binary_form=True))
            assert served.public_key().key_size == 2048


def test_self_signed_certificate_follows_the_hosts_and_keeps_its_key(make_broker):
    broker = make_broker(config={"tls": None}, programs=["brokerd"])
    cert, key = broker.data_dir / "cert.pem", broker.data_dir / "key.pem"
    first = cert.read_bytes(), key.read_bytes()
    broker.restart()
    assert (cert.read_bytes(), key.read_bytes()) == first

    broker.configure({"tls": {"hosts": ["mqtt.example.com", "192.0.2.1"]}})
    broker.restart()
    names = x509.load_pem_x509_certificate(cert.read_bytes()).extensions.get_extension_for_class(
        x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == ["mqtt.example.com", "192.0.2.1"]
    assert key.read_bytes() == first[1]

    own = make_certificate()
    cert.write_text(own.cert)
    key.write_text(own.key)
    broker.restart()
    assert cert.read_text() == own.cert


def test_launcher_without_a_config_flag_keeps_its_files_beside_itself(make_broker):
    broker = make_broker(start=False)
    for name in PROGRAMS:
        shutil.copy(binary(name), broker.dir)
    (broker.dir / "elsewhere").mkdir()
    broker.processes[LAUNCHER] = Process([broker.dir / LAUNCHER], broker.dir / "elsewhere/log")
    broker.wait_ready()
    assert os.listdir(broker.dir / "elsewhere") == ["log"]


def test_typed_password_resets_a_lost_one_through_a_link(make_broker):
    broker = make_broker(config={"auth": {"password": "typed-again"}, "note": "mine",
                                 "name": "cellar"},
                         programs=["adminsrv"], start=False)
    real = broker.config_path.rename(broker.dir / "real.json")
    broker.config_path.symlink_to(real)
    broker.start()
    assert broker.login(password="typed-again").get("profile")["username"] == "admin"
    assert broker.config_path.is_symlink() and "typed-again" not in real.read_text() + broker.log()
    assert broker.config["note"] == "mine" and "unknown key note" in broker.log()


def test_read_only_config_starts_with_a_warning(make_broker):
    broker = make_broker(config={"auth": {"password": "stays-plain"}}, programs=["adminsrv"],
                         start=False)
    broker.config_path.chmod(0o400)
    before = broker.config_path.read_bytes()
    broker.start()
    assert broker.login(password="stays-plain").get("profile")["username"] == "admin"
    broker.wait_log(r"WARN .*config.json is read-only")
    assert broker.config_path.read_bytes() == before


def test_config_as_notepad_saves_it(make_broker):
    broker = make_broker(anonymous=True, programs=["brokerd"], start=False)
    text = json.dumps(broker.config, indent="\t").replace("\n", "\r\n")
    broker.config_path.write_bytes(f"\ufeff{text}\r\n\r\n".encode())
    broker.spawn("brokerd").wait_for(lambda: is_listening(broker.port), "the configured port")
    broker.connect().ping()


@pytest.mark.parametrize("program", PROGRAMS)
def test_syntax_error_names_its_place_and_keeps_the_file(tmp_path, program):
    path = tmp_path / "config.json"
    path.write_text('{\n  "logLevel": info\n}')
    result = run(program, "-config", path)
    assert result.returncode == CANNOT_START
    assert result.stderr.count("\n") == 1 and f"{path}: line 2, column " in result.stderr
    assert path.read_text() == '{\n  "logLevel": info\n}'


def test_check_writes_nothing(tmp_path):
    (tmp_path / "config.json").write_text('{"auth": {"password": "plain"}, "prot": 1}')
    result = run(LAUNCHER, "-check", "-config", "config.json", cwd=tmp_path)
    assert result.returncode == 0
    assert result.stdout.endswith(f"{tmp_path.name}/config.json is valid\n")
    assert result.stderr.count("unknown key prot") == 1
    assert os.listdir(tmp_path) == ["config.json"]
    assert "plain" in (tmp_path / "config.json").read_text()


@pytest.mark.parametrize("config, message", [
    ({"tls": {"key": "other.key"}}, "tls.key: .* does not match"),
    ({"tls": {"cert": "absent.pem"}}, "tls.cert: cannot read .*absent.pem"),
    ({"tls": {"clientAuth": "require", "clientCa": "other.key"}}, "tls.clientCa: .* not a usable"),
    ({"mqttAuth": {"backend": "ldap"}}, "mqttAuth.*backend"),
    ({"mqttAuth": {"bakend": "jwt"}}, "mqttAuth.*bakend"),
    ({"auth": {"passwordFil": "secret.txt"}}, "auth.passwordFil: unknown key"),
    ({"tls": {"clientAuht": "require"}}, "tls.clientAuht: unknown key; .* is tls.clientAuth"),
    ({"web": {"address": "127.0.0.1:1"}}, "web.address: unknown key; the nearest is web.addr"),
    ({"tsl": {"clientAuth": "require"}}, "tsl: unknown key; the nearest is tls"),
])
def test_check_refuses_what_a_start_would(make_broker, config, message):
    broker = make_broker(config=config, start=False)
    make_certificate().write(broker.dir, "other")
    for flags in (["-check"], []):
        broker.spawn(LAUNCHER, *flags)
        assert broker.wait_exit(LAUNCHER) == CANNOT_START
        broker.wait_log(message)
        (broker.dir / f"{LAUNCHER}.log").unlink()


def test_a_second_section_cannot_undo_the_first(tmp_path):
    path = tmp_path / "config.json"
    path.write_text('{"auth": {"password": "chosen one"}, "auth": {"username": "admin"}}')
    result = run(LAUNCHER, "-check", "-config", path)
    assert result.returncode == CANNOT_START and "auth: is given twice" in result.stderr


def test_one_instance_per_directory(open_broker):
    seconds = [subprocess.Popen([binary(name), "-config", open_broker.config_path, "-mqtt=",
                                 "-mqtts=", "-web="], stderr=subprocess.PIPE, text=True)
               for name in PROGRAMS]
    for second in seconds:
        assert f"{open_broker.data_dir} is in use" in second.communicate(timeout=TIMEOUT)[1]
        assert second.returncode == CANNOT_START
    open_broker.connect().ping()
    assert open_broker.stats()["broker"]["up"]


def test_run_directory_too_long_for_a_socket_address(make_broker):
    broker = make_broker(config={"runDir": "r" * 150}, start=False)
    broker.spawn(LAUNCHER)
    wait_until(lambda: broker.ctl("status").returncode == 0, "ctl to reach brokerd")


def test_descriptor_limit_is_raised(make_broker):
    broker = make_broker(start=False)
    broker.processes["brokerd"] = Process(
        ["sh", "-c", 'ulimit -Sn 200 && exec "$@"', "sh", binary("brokerd"), "-config",
         broker.config_path], broker.dir / "brokerd.log")
    broker.wait_ready()
    soft, hard = resource.prlimit(broker.pid(), resource.RLIMIT_NOFILE)
    assert soft == hard > 200


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_client_text_cannot_forge_a_log_line(make_broker, log_format):
    broker = make_broker(config={"logFormat": log_format, "logLevel": "debug"}, anonymous=True,
                         programs=[LAUNCHER])
    broker.connect('x\nforged "line"\x1b[2J')
    broker.wait_log("forged")
    broker.stop()
    lines = broker.log().splitlines()
    assert "\x1b" not in broker.log()
    if log_format == "json":
        entries = [json.loads(line) for line in lines]
        assert {entry["program"] for entry in entries} == set(PROGRAMS)
        assert all(entry["time"] and entry["level"] and entry["msg"] for entry in entries)
    else:
        assert all(line.split()[1] in ("DEBUG", "INFO", "WARN") for line in lines)


def test_log_level_hides_what_is_below_it(make_broker):
    broker = make_broker(config={"logLevel": "error"}, programs=[LAUNCHER])
    broker.stop()
    assert broker.log() == ""


@pytest.mark.parametrize("program", PROGRAMS)
def test_systemd_is_told_of_readiness_life_and_failure(make_broker, program):
    broker = make_broker(start=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(broker.dir / "notify"))
        systemd.settimeout(TIMEOUT)
        sound = broker.config_path.read_text()
        broker.env.update(NOTIFY_SOCKET=systemd.getsockname(), WATCHDOG_USEC="300000")
        broker.configure({"persistence": 1})
        broker.spawn(program)
        assert broker.wait_exit(program) == CANNOT_START
        assert systemd.recv(999).endswith(b"persistence: must be true or false\n")

        broker.config_path.write_text(sound)
        broker.spawn(program)
        assert b"READY=1" in iter(lambda: systemd.recv(999), None)
        assert is_listening(broker.web_port if program == "adminsrv" else broker.port)
        assert systemd.recv(999) == b"WATCHDOG=1"
