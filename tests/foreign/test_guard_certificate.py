"""The guard's certificate, through real handshakes."""

import asyncio
import ssl
from datetime import timedelta

import pytest

from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput
from graphql_api.devstack.pki import LIFETIME, ensure_pki
from graphql_api.doctor.guard import of_guard
from graphql_api.foreign.guard.certificate import Certificate


@pytest.fixture
def pairs(tmp_path_factory):
    return [ensure_pki(tmp_path_factory.mktemp("pki")) for _ in range(2)]


async def test_a_renewed_certificate_is_served_once_its_key_has_come_too(pairs, caplog):
    served, renewed = pairs
    old, new = (pair.certificate.read_text() for pair in pairs)
    trust = ssl.create_default_context()
    trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    tls = Certificate(served.certificate, served.key).context
    server = await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1", 0, ssl=tls)

    async def presented():
        _, out = await asyncio.open_connection(*server.sockets[0].getsockname(), ssl=trust)
        der = out.get_extra_info("ssl_object").getpeercert(binary_form=True)
        out.close()
        return ssl.DER_cert_to_PEM_cert(der)

    async with server:
        assert await presented() == old
        served.certificate.unlink()
        assert await presented() == old
        renewed.certificate.replace(served.certificate)
        assert await presented() == old
        assert "keeps its old certificate" in caplog.text
        renewed.key.replace(served.key)
        assert await presented() == new


def test_files_that_cannot_serve_are_refused_with_the_cause(pairs):
    one, other = pairs
    with pytest.raises(BadInput, match="not a certificate and its key"):
        Certificate(one.certificate, other.key)
    with pytest.raises(BadInput, match="No such file"):
        Certificate(one.certificate.with_name("absent"), one.key)


def test_the_doctor_names_a_certificate_near_its_end(pairs):
    def problems(certificate, days_left=100):
        now = utc_now() + LIFETIME - timedelta(days=days_left)
        return "".join(each.problem for each in of_guard(certificate, now))

    certificate, key = pairs[0].certificate, pairs[0].key
    assert problems(None) == problems(certificate, 15) == ""
    assert "certificate ends on" in problems(certificate, days_left=13)
    assert "certificate ended on" in problems(certificate, days_left=-1)
    assert "cannot be read" in problems(key)
