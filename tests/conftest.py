"""Fixtures of the whole-product tests. Every server is stopped and checked when its scope ends."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import Broker, Mosquitto, Ports  # noqa: E402
from harness.cluster import Cluster  # noqa: E402
from harness.io_threads import one_per_thread_count  # noqa: E402
from harness.nats import Nats  # noqa: E402
from harness.spread import SPREAD, SpreadBroker, why_not_spread  # noqa: E402


def _new_broker(request, **options):
    if SPREAD:
        return SpreadBroker(request.getfixturevalue("shared_nats"), **options)
    return Broker(**options)


def _show_logs(request, broker):
    request.node.stash.setdefault(_SERVERS, []).extend(broker.cluster if SPREAD else [broker])


@pytest.fixture
def make_broker(request):
    """Takes the options of Broker, and starts it unless start is false."""
    with ExitStack() as stack:
        def make(start=True, **options):
            broker = _new_broker(request, **options)
            stack.callback(broker.close)
            _show_logs(request, broker)
            if start:
                broker.start()
            return broker

        yield make


@pytest.fixture
def broker(make_broker):
    """A fresh product with the default settings: no users, no anonymous clients."""
    return make_broker()


@pytest.fixture
def open_broker(make_broker):
    """A fresh product that gives anonymous clients every right."""
    return make_broker(anonymous=True)


@pytest.fixture(scope="session")
def _shared_brokers(request):
    if SPREAD:
        request.getfixturevalue("shared_nats")  # so that it ends after them
    with one_per_thread_count(lambda: _new_broker(request, anonymous=True)) as running:
        yield running


@pytest.fixture
def shared_broker(_shared_brokers, request):
    """Like open_broker, but started once: keep to unique() names, and change no settings."""
    running = _shared_brokers()
    _show_logs(request, running)
    yield running
    running.close_clients()


@pytest.fixture(scope="session")
def shared_nats():
    """Three NATS servers, started once. A test that harms a server starts its own."""
    with Nats() as nats:
        yield nats


@pytest.fixture
def make_cluster(request):
    """Takes the options of Cluster, and starts it unless start is false. nats is shared_nats."""
    with ExitStack() as stack:
        def make(nats=None, start=True, **options):
            cluster = Cluster(nats or request.getfixturevalue("shared_nats"), **options)
            stack.callback(cluster.close)
            request.node.stash.setdefault(_CLUSTERS, []).append(cluster)
            if start:
                cluster.start()
            return cluster

        yield make


@pytest.fixture
def make_mosquitto():
    """Takes the options of Mosquitto, and starts it."""
    with ExitStack() as stack:
        yield lambda *config, **options: stack.enter_context(Mosquitto(*config, **options))


@pytest.fixture
def free_port():
    """Each call gives a port for a server of the test's own."""
    ports = Ports()
    yield ports.take
    ports.release()


_SERVERS = pytest.StashKey()
_CLUSTERS = pytest.StashKey()


def pytest_collection_modifyitems(items):
    for item in items if SPREAD else ():
        if reason := why_not_spread(item.nodeid):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the end of the brokers' logs under a failed test."""
    report = (yield).get_result()
    if report.failed and call.when != "teardown":
        nodes = [node for cluster in item.stash.get(_CLUSTERS, []) for node in cluster]
        for server in item.stash.get(_SERVERS, []) + nodes:
            for path in sorted(server.dir.glob("*.log")):
                report.sections.append((str(path), server.log(path.stem)[-3000:]))
