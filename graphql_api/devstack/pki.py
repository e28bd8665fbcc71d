"""The control plane's keys, made at the first start and then kept."""

from dataclasses import dataclass
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from graphql_api.base.clock import utc_now
from graphql_api.base.files import write_private
from graphql_api.devstack.ports import LOOPBACK

LIFETIME = timedelta(days=3650)


@dataclass(frozen=True)
class Pki:
    certificate: Path
    """Self-signed. etcd and the API server both present it, and their clients trust it alone."""
    key: Path
    token_signing_key: Path


def ensure_pki(folder: Path) -> Pki:
    pki = Pki(folder / "loopback.crt", folder / "loopback.key", folder / "service-accounts.key")
    if not pki.certificate.exists():
        _write_new_key(pki.token_signing_key)
        certificate = _self_signed(_write_new_key(pki.key))
        write_private(
            pki.certificate, certificate.public_bytes(serialization.Encoding.PEM).decode()
        )
    return pki


def _write_new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    write_private(path, pem.decode())
    return key


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Moorage local cluster")])
    addresses = [x509.IPAddress(ip_address(LOOPBACK)), x509.DNSName("localhost")]
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(utc_now() - timedelta(days=1))
        .not_valid_after(utc_now() + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .sign(key, hashes.SHA256())
    )
