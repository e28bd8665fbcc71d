import jwt
import pytest

from graphql_api.identity.offline_tokens import offline_client


@pytest.mark.parametrize(
    ("claims", "client"),
    [
        ({"typ": "Offline", "azp": "admin-ui"}, "admin-ui"),
        ({"typ": "Bearer", "azp": "admin-ui"}, None),
        ({"typ": "Offline", "azp": "\ud800"}, None),
    ],
)
def test_which_client_a_token_is_traded_as(claims, client):
    assert offline_client(jwt.encode(claims, None, "none")) == client
