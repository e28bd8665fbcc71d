"""Whether the guard will go on working. To have none is a choice, and no finding."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from cryptography import x509

from graphql_api.doctor.finding import Finding

# cert-manager renews its usual certificate when 30 days are left.
_NOTICE = timedelta(days=14)


def of_guard(certificate: Path | None, now: datetime) -> Iterator[Finding]:
    if certificate is None:
        return
    try:
        end = x509.load_pem_x509_certificate(certificate.read_bytes()).not_valid_after_utc
    except (OSError, ValueError):
        yield Finding(
            f"The guard's certificate cannot be read from {certificate}.",
            "Check MOORAGE_GUARD_CERTIFICATE.",
        )
        return
    if end - now < _NOTICE:
        yield Finding(
            f"The guard's certificate {'ends' if end > now else 'ended'} on {end:%Y-%m-%d}. From "
            "then on, no pod or unsuspended job can be created in the tree's namespaces.",
            "Renew it, and the webhook's caBundle if its authority changes.",
        )
