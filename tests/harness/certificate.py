"""Self-signed server certificates, made by the openssl command."""

import functools
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    cert: str
    key: str

    def write(self, directory: Path, name: str = "server") -> tuple[Path, Path]:
        """Returns the paths of the certificate and of the key."""
        cert_path, key_path = directory / f"{name}.crt", directory / f"{name}.key"
        cert_path.write_text(self.cert)
        key_path.write_text(self.key)
        return cert_path, key_path


def make_certificate(names: str = "DNS:localhost,IP:127.0.0.1,IP:::1",
                     days: int = 365) -> Certificate:
    pem = subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-noenc", "-keyout", "-", "-days", str(days), "-subj", "/CN=localhost",
         "-addext", f"subjectAltName={names}"],
        check=True, capture_output=True, text=True).stdout
    split = pem.index(ssl.PEM_HEADER)
    return Certificate(cert=pem[split:], key=pem[:split])


@functools.cache
def shared_certificate() -> Certificate:
    """One for all the servers of a run, since making a key would be most of a start."""
    return make_certificate()
