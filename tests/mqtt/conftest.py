import functools

import pytest

from harness import V5, Will, unique


@pytest.fixture(autouse=True)
def version():
    """Unless the test is marked with others."""
    return V5


@pytest.fixture
def connect(shared_broker, version):
    return functools.partial(shared_broker.connect, version=version)


@pytest.fixture
def topic():
    return unique()


@pytest.fixture
def listen(connect):
    """Gives a new client with one subscription."""
    def subscribed(topic_filter, qos=2, **options):
        client = connect(**options)
        assert client.subscribe(topic_filter, qos) == qos
        return client

    return subscribed


@pytest.fixture
def elapse(shared_broker):
    """Returns once the broker's own clock has advanced, as a delayed will shows."""
    def wait(seconds):
        alarm, waiting = unique(), shared_broker.connect()
        waiting.subscribe(alarm)
        will = Will(alarm, properties={"will_delay": seconds})
        shared_broker.connect(will=will, session_expiry=seconds + 1).drop()
        waiting.message()

    return wait
