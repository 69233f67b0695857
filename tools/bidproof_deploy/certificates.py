"""A deployment's private certificate authority, which vouches for its NATS and Postgres servers."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from bidproof.errors import SetupError
from bidproof.protocol.credentials import write_secret
from bidproof.transport.settings import DeploymentDir

# A key shares a file with its certificate, so that the two are replaced together or not at all.
SERVER_PEM = "server.pem"

_AUTHORITY_LIFE = timedelta(days=20 * 365)
# The longest that macOS accepts.
_SERVER_LIFE = timedelta(days=825)
_CLOCK_SKEW = timedelta(days=1)
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

_AUTHORITY_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "bidproof authority")])
_SERVER_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "bidproof server")])
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=True,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)
# The nodes of a cluster are each other's clients.
_SERVES = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])


@dataclass(frozen=True)
class CertificateAuthority:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def of(cls, home: DeploymentDir) -> Self:
        """The deployment's authority, made at first use and renewed before a server outlives it."""
        secret = home.path / "keys" / "authority.pem"
        if not secret.exists():
            if home.ca_file.exists():
                raise SetupError(
                    f"{secret} is missing. Restore it, or delete {home.ca_file} to get a new "
                    "authority, whose certificate every client then needs"
                )
            _write_authority(secret, ec.generate_private_key(ec.SECP256R1()))
        authority = cls._read(secret)
        if authority.certificate.not_valid_after_utc < datetime.now(UTC) + _SERVER_LIFE:
            # With the same key, so that clients' copies hold until their own end.
            _write_authority(secret, authority.key)
            authority = cls._read(secret)
        home.ca_file.parent.mkdir(exist_ok=True)
        authority.publish(home.ca_file)
        return authority

    @classmethod
    def _read(cls, path: Path) -> Self:
        pem = path.read_bytes()
        try:
            key = load_pem_private_key(pem, password=None)
            if isinstance(key, ec.EllipticCurvePrivateKey):
                return cls(key, x509.load_pem_x509_certificate(pem))
        except (ValueError, TypeError):
            pass
        raise SetupError(f"{path} does not hold an elliptic-curve key and its certificate")

    def publish(self, path: Path) -> None:
        """Write the certificate that clients trust, which is no secret."""
        write_secret(path, self.certificate.public_bytes(Encoding.PEM).decode())
        path.chmod(0o644)

    def issue(self, folder: Path, hosts: Sequence[str]) -> None:
        """Give a server a new key, certified for these names or addresses and for loopback."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = map(_general_name, dict.fromkeys([*hosts, *_LOOPBACK_NAMES]))
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        certificate = (
            _draft(_SERVER_NAME, key, _SERVER_LIFE)
            .issuer_name(self.certificate.subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(_SERVES, critical=False)
            .add_extension(issuer, critical=False)
            .sign(self.key, hashes.SHA256())
        )
        _write_pair(folder / SERVER_PEM, key, certificate)


def _write_authority(path: Path, key: ec.EllipticCurvePrivateKey) -> None:
    certificate = (
        _draft(_AUTHORITY_NAME, key, _AUTHORITY_LIFE)
        .issuer_name(_AUTHORITY_NAME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    _write_pair(path, key, certificate)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - _CLOCK_SKEW
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _write_pair(path: Path, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> None:
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    write_secret(path, (certificate.public_bytes(Encoding.PEM) + secret).decode())
