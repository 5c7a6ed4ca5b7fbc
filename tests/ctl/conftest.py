import json

import pytest


class Ctl:
    """elxmqttctl on one broker."""

    def __init__(self, broker):
        self.broker = broker

    def __call__(self, *arguments, status=0, stdin=""):
        """Insists on the exit status, and returns the output, or for a failure the message."""
        result = self.broker.ctl(*arguments, stdin=stdin)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr or result.stdout if status else result.stdout

    def json(self, *arguments, **options):
        return json.loads(self("--json", *arguments, **options))

    def rows(self, *arguments):
        """The words of each row of a table."""
        return [line.split() for line in self(*arguments).splitlines()[1:]]


@pytest.fixture
def ctl(open_broker):
    return Ctl(open_broker)


@pytest.fixture
def shared_ctl(shared_broker):
    return Ctl(shared_broker)
