"""The certificate that the broker makes for itself, on a machine whose clock was wrong."""

import ssl
import time
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness import wait_until
from harness.clock import DAY, FakeClock
from harness.ways import TLS_WAYS, EveryWayBroker

WRONG_TIMES = {"1970": 2 * DAY, "ahead": time.time() + 400 * DAY}


@pytest.fixture
def broker():
    """Not yet started. Its clock is broker.clock."""
    made = EveryWayBroker(config={"tls": None})
    made.cert_path, made.key_path = made.data_dir / "cert.pem", made.data_dir / "key.pem"
    made.clock = FakeClock(made)
    yield made
    made.close()


def is_trusted(broker):
    try:
        for way in TLS_WAYS:
            broker.enter(way).ping()
    except ssl.SSLCertVerificationError:
        return False
    return True


def date_as_version_1_0(broker, made_at):
    """From the day before it was made, for ten years."""
    old = x509.load_pem_x509_certificate(broker.cert_path.read_bytes())
    key = serialization.load_pem_private_key(broker.key_path.read_bytes(), None)
    start = datetime.fromtimestamp(made_at - DAY, timezone.utc)
    builder = (x509.CertificateBuilder().subject_name(old.subject).issuer_name(old.issuer)
               .public_key(key.public_key()).serial_number(old.serial_number)
               .not_valid_before(start).not_valid_after(start + timedelta(3650)))
    for extension in old.extensions:
        builder = builder.add_extension(extension.value, extension.critical)
    broker.cert_path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


@pytest.mark.parametrize("wrong", WRONG_TIMES)
def test_a_new_one_is_valid_whatever_the_clock_said(broker, wrong):
    broker.clock.set(WRONG_TIMES[wrong])
    broker.start()
    handed_out = broker.cert_path.read_text()
    broker.clock.shift(0)
    assert is_trusted(broker)
    broker.restart()
    assert broker.cert_path.read_text() == handed_out


@pytest.mark.parametrize("wrong", WRONG_TIMES)
def test_one_of_version_1_0_is_mended_when_the_clock_is_corrected(broker, wrong):
    broker.clock.set(WRONG_TIMES[wrong])
    broker.start("brokerd")
    broker.stop()
    date_as_version_1_0(broker, WRONG_TIMES[wrong])
    key = broker.key_path.read_text()
    broker.start()
    broker.clock.shift(0)
    wait_until(lambda: is_trusted(broker), "a valid certificate on every port")
    assert broker.key_path.read_text() == key


@pytest.mark.parametrize("wrong", [2 * DAY, time.time() + 4000 * DAY], ids=WRONG_TIMES)
def test_a_good_one_of_version_1_0_outlasts_a_wrong_clock(broker, wrong):
    broker.start("brokerd")
    broker.stop()
    date_as_version_1_0(broker, time.time() - 30 * DAY)
    handed_out = broker.cert_path.read_text()
    broker.clock.set(wrong)
    broker.start()
    broker.clock.shift(0)
    wait_until(lambda: broker.cert_path.read_text() == handed_out and is_trusted(broker),
               "the certificate that clients have")
