"""Help, arguments, finding the broker and exit statuses."""

import os
import re
import shlex
import subprocess

import pytest

from harness import ROOT, TIMEOUT, binary


def run(*arguments, cwd=None, env=None):
    return subprocess.run([binary("elxmqttctl"), *map(str, arguments)], capture_output=True,
                          text=True, input="password\n", cwd=cwd, timeout=TIMEOUT,
                          env={**os.environ, **(env or {})})


def commands():
    listing = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.match(r"  (\S+(?: [a-z-]+)?) ", line)[1] for line in listing.splitlines()]


def test_every_command_is_documented_and_its_example_parses(tmp_path):
    page = (ROOT / "docs/reference/ctl.md").read_text()
    manual = (ROOT / "deploy/manual/elxmqttctl.1").read_text().replace("\\-", "-")
    assert len(commands()) > 40
    for command in commands():
        group, _, verb = command.partition(" ")
        assert f"`{command}" in page
        assert re.search(rf"^\.BR? {group}\b.*{verb}", manual, re.M), command
        example = run(*command.split(), "--help").stdout.split("Example:\n")[1].splitlines()[0]
        result = run("--socket", tmp_path / "none", *shlex.split(example)[1:], cwd=tmp_path)
        assert re.search("does not answer|cannot read", result.stderr), example + result.stderr


def test_the_help_of_a_group_names_all_its_commands():
    for command in commands():
        assert command in run(command.split()[0], "--help").stdout


@pytest.mark.parametrize("line, words", [
    ("ret", "retained"), ("users d", "delete deleted disable"),
    ("--config x acl ''", "add list remove"),
    ("kick boiler --s", "--session --socket"), ("users add x --ge", "--generate"),
])
def test_bash_completion(line, words):
    script = (f'. "$0"; COMP_WORDS=("$1" {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));'
              '_elxmqttctl; echo "${COMPREPLY[@]}"')
    assert subprocess.check_output(["bash", "-c", script, ROOT / "deploy/manual/elxmqttctl.bash",
                                    binary("elxmqttctl")], text=True).strip() == words


@pytest.mark.parametrize("line, message", [
    ("", "no command given"),
    ("users drop x", "unknown command: users drop"),
    ("users add", "users add takes NAME"),
    ("users add x secret", "users add takes NAME"),
    ("users delete ''", "must not be empty"),
    ("delayed clear 7", "takes no operand"),
    ("status --verbose", "unknown option --verbose"),
    ("publish t p --qos", "--qos N lacks its value"),
    ("publish t p --qos one", "--qos takes a whole number"),
    ("publish t", "give the payload"),
    ("events --since yesterday", "--since takes"),
    ("acl add '#'", "name one list"),
    ("rules list routing", "the lists are"),
    ("settings set", "nothing to set"),
])
def test_bad_usage(tmp_path, line, message):
    result = run("--socket", tmp_path / "none", *shlex.split(line))
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_finds_the_broker_from_elsewhere(shared_broker, tmp_path):
    config = shared_broker.config_path
    for flags, env in [(["--config", config], {}), ([], {"ELXMQTT_CONFIG": str(config)}),
                       (["--data", shared_broker.data_dir], {}),
                       (["--socket", shared_broker.run_dir / "ctl.sock"], {})]:
        assert "up for" in run("status", *flags, cwd=tmp_path, env=env).stdout
    result = run("status", "--config", tmp_path / "typo.json")
    assert result.returncode == 3 and "typo.json is missing" in result.stderr


def test_exit_statuses_tell_refusal_from_outage(ctl):
    assert "nobody" in ctl("users", "show", "nobody", status=1)
    ctl.broker.stop("brokerd")
    ctl.broker.wait_event(type="system")
    assert "DOWN" in ctl("status", status=3)
    ctl("clients", status=3)
    ctl("users", "add", "meanwhile", "--generate")
    ctl.broker.stop("adminsrv")
    assert "is the broker running?" in ctl("users", status=3)


def test_output_that_cannot_be_written_is_a_failure(shared_broker):
    with open("/dev/full", "w") as full:
        for command in ("status", "export"):
            assert subprocess.run([binary("elxmqttctl"), command], cwd=shared_broker.dir,
                                  stdout=full, stderr=subprocess.PIPE).returncode == 1
