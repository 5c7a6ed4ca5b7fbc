"""What the tests of the move from Mosquitto share."""

import json

HASH = ("$7$101$AAECAwQFBgcICQoL$lp0Cm29zl+CI/RXyXDKvLye7OxM3OuE6RMzgXTX/f3imS/pFh2Ur7yarLDpKRUKpB0"
        "tOj6l0UrRv41zqxmD4tg==")
PASSWORD = "correct horse"


def accounts(*names):
    return "".join(f"{name}:{HASH}\n" for name in names)


def send(broker, **body):
    return broker.api.post("import/mosquitto", body)


def notes(report, kind):
    return [(note["file"], note["line"]) for note in report["notes"] if note["kind"] == kind]


def run(broker, config, *options, stdin=""):
    """The command's exit status and report."""
    done = broker.ctl("import", "mosquitto", config, "--json", *options, stdin=stdin)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def said(report, kind):
    return " | ".join(note["message"] for note in report["notes"] if note["kind"] == kind)
