import time
from unittest.mock import AsyncMock

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from graphql_api.base.errors import Unauthenticated
from graphql_api.identity import access_tokens

KEY = rsa.generate_private_key(65537, 2048)
PUBLISHED = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)


def token(seconds=60, **claims):
    usual = {"sub": "ada", "typ": "Bearer", "iss": "realm", "aud": "moorage"}
    return jwt.encode({**usual, "exp": time.time() + seconds, **claims}, KEY, "RS256", {"kid": "k"})


@pytest.fixture
def tokens(monkeypatch):
    monkeypatch.setattr(access_tokens, "_SECONDS_BETWEEN_FETCHES", 0)
    keycloak = AsyncMock()
    keycloak.signing_keys.return_value = {"keys": [{**PUBLISHED, "kid": "k", "use": "sig"}]}
    return access_tokens.AccessTokens(keycloak, issuer="realm", audience="moorage", own_clients=())


async def test_a_token_is_remembered_until_the_keys_are_read_again(tokens):
    sent = token()
    assert tokens.remembered(sent) is None
    assert await tokens.verify(sent) is tokens.remembered(sent)
    await tokens.fetch_keys()
    assert tokens.remembered(sent) is None


async def test_a_token_is_not_remembered_past_its_expiry(tokens):
    within_the_leeway = token(seconds=-1)
    await tokens.verify(within_the_leeway)
    assert tokens.remembered(within_the_leeway) is None


async def test_a_refused_token_is_not_remembered(tokens):
    sent = token(aud="another")
    with pytest.raises(Unauthenticated):
        await tokens.verify(sent)
    assert tokens.remembered(sent) is None


async def test_only_so_many_are_remembered(tokens, monkeypatch):
    monkeypatch.setattr(access_tokens, "_MOST_REMEMBERED", 2)
    sent = [token(sub=name) for name in "abc"]
    for each in sent:
        await tokens.verify(each)
    assert tokens.remembered(sent[0]) is None
    assert tokens.remembered(sent[2]).user_id == "c"
