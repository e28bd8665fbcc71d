"""Which users are a group's service accounts."""

from graphql_api.identity.model import User, bot_username
from tests.builders import cases


@cases(
    "username, is_its_bot",
    {
        "its own": (bot_username("ci", "team"), True),
        "another group's": (bot_username("ci", "others"), False),
        "a person": ("alice", False),
        "a person whose name lacks only a bot's own part": (bot_username("", "team"), False),
    },
)
def test_a_groups_bot_is_known_by_its_name(username, is_its_bot):
    assert User("id", username).is_bot_of("team") is is_its_bot
