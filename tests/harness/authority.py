"""A certificate authority for client certificates and revocation lists, on the openssl command."""

import subprocess
import time
from pathlib import Path
from typing import Optional

from .certificate import Certificate

_CONFIG = """\
[ca]
default_ca = own
[own]
database = index
default_md = sha256
default_crl_days = 30
policy = names
unique_subject = no
rand_serial = yes
[names]
commonName = supplied
"""


def _asn1_time(seconds: int) -> str:
    return time.strftime("%y%m%d%H%M%SZ", time.gmtime(seconds))


class Authority:
    """Keeps its files in directory, which it makes."""

    def __init__(self, directory: Path, parent: Optional["Authority"] = None) -> None:
        self._dir = directory
        self.cert_path = directory / "ca.crt"
        self.crl_path = directory / "ca.crl"
        directory.mkdir()
        (directory / "index").touch()
        (directory / "ca.conf").write_text(_CONFIG)
        signer = ("-CA", str(parent.cert_path),
                  "-CAkey", str(parent.cert_path.with_suffix(".key"))) if parent else ()
        self._make("ca", f"/CN={directory.name}", *signer)
        self.certificate = self._read("ca")
        self._manage("-gencrl", "-out", "ca.crl")

    def issue(self, subject: str, until: Optional[int] = None) -> Certificate:
        """subject is like "/CN=sensor-1", and until in seconds since 1970."""
        self._make("issued", subject, "-CA", "ca.crt", "-CAkey", "ca.key",
                   "-addext", "basicConstraints=CA:FALSE")
        if until:  # only "openssl ca" can end a certificate at a given second
            self._run("req", "-new", "-key", "issued.key", "-subj", subject, "-out", "issued.csr")
            self._manage("-batch", "-notext", "-outdir", ".", "-in", "issued.csr",
                         "-enddate", _asn1_time(until), "-out", "issued.crt")
        return self._read("issued")

    def revoke(self, certificate: Certificate) -> None:
        """Also rewrites the file at crl_path."""
        self._manage("-revoke", str(certificate.write(self._dir, "revoked")[0]))
        self.renew_list()

    def renew_list(self, until: Optional[int] = None) -> None:
        end = ("-crl_nextupdate", _asn1_time(until)) if until else ()
        self._manage("-gencrl", *end, "-out", "next.crl")
        (self._dir / "next.crl").replace(self.crl_path)

    def _read(self, name: str) -> Certificate:
        return Certificate(cert=(self._dir / f"{name}.crt").read_text(),
                           key=(self._dir / f"{name}.key").read_text())

    def _make(self, name: str, subject: str, *options: str) -> None:
        self._run("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                  "-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", subject, *options)

    def _manage(self, *options: str) -> None:
        self._run("ca", "-config", "ca.conf", "-cert", "ca.crt", "-keyfile", "ca.key", *options)

    def _run(self, *arguments: str) -> None:
        subprocess.run(["openssl", *arguments], cwd=self._dir, check=True, capture_output=True)
