import resource
from contextlib import ExitStack, closing

import pytest

from harness import ALLOW_ALL, rule
from harness.ways import EveryWayBroker
from pressure import MIB, QUOTA, Crowd, held


@pytest.fixture
def broker():
    """Its proxy is 127.0.0.9. The bystander's topics start with $, which wildcards leave out."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    settings = {"maxTotalQueuedBytes": QUOTA, "anonymousAcl": [*ALLOW_ALL, rule("$bystander/#")]}
    with EveryWayBroker(settings=settings,
                        config={"mqtt": {"proxyProtocolFrom": ["127.0.0.9/32"]}}) as running:
        yield running
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def record(request):
    return lambda name, value: request.node.user_properties.append((name, value))


@pytest.fixture
def pressure(broker, record):
    """A context for the load. Takes the bystander's way in and options, and the caps on memory."""
    def press(way="mqtt.tcp", brokerd=100 * MIB, adminsrv=100 * MIB, **options):
        return held(broker, lambda: broker.enter(way, **options),
                    {"brokerd": brokerd, "adminsrv": adminsrv}, record)

    return press


@pytest.fixture
def make_crowd(broker):
    with ExitStack() as stack:
        yield lambda way="mqtt.tcp": stack.enter_context(closing(Crowd(broker.way_ports[way])))


def pytest_terminal_summary(terminalreporter):
    rows = [f"{value}  {report.nodeid.partition('::test_')[2]}"
            for outcome in ("passed", "failed") for report in terminalreporter.getreports(outcome)
            for name, value in report.user_properties if name == "figures"]
    if rows:
        terminalreporter.section("peak MiB, and the normal client's longest visit")
        terminalreporter.line("\n".join(["brokerd adminsrv seconds", *rows]))
