import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL
from graphql_api.identity.model import Attributes, User
from graphql_api.uai.accounts import check_passwd, passwd_of
from graphql_api.uai.request import new_name
from tests.builders import cases, seeded
from tests.uai.instances import OPTIONS


@cases(
    "line, words",
    {
        "a second line": ("a::1:1::/a:/bin/sh\nb", "one line"),
        "a stray colon": ("a::1:1:A:B:/a:/bin/sh", "one line"),
        "root's uid": ("a::00:1::/a:/bin/sh", "the uid"),
        "a uid that wraps to root's": ("a::4294967296:1::/a:/bin/sh", "the uid"),
        "root's name": ("root::1:1::/a:/bin/sh", "of the system"),
        "an option for a name": ("-a::1:1::/a:/bin/sh", "is not valid"),
        "a password": ("a:$6$salt$hash:1:1::/a:/bin/sh", "has a password"),
        "a word for a gid": ("a::1:users::/a:/bin/sh", "the gid"),
        "a relative home": ("a::1:1::a:/bin/sh", "the home"),
    },
)
def test_a_bad_passwd_line(line, words):
    with pytest.raises(BadInput, match=words):
        check_passwd("passwd", line)


def test_the_directorys_numbers_hold_in_every_class():
    known = {"uidNumber": ["5001"], "gidNumber": ["70"], "homeDirectory": ["/lus/j"]}
    user = User("id", "J.doe", first_name="J:", last_name="Doe", attributes=Attributes(known))
    assert passwd_of(user, OPTIONS, has_home=False) == "J.doe::5001:70:J  Doe:/lus/j:/bin/bash"
    assert passwd_of(user, OPTIONS, has_home=True) == "J.doe::5001:70:J  Doe:/home/jovyan:/bin/bash"
    with pytest.raises(BadInput, match=r"uidNumber.* of eve: the uid"):
        passwd_of(User("", "eve", attributes=Attributes(uidNumber=["0"])), OPTIONS, has_home=True)


@seeded()
@given(st.text(min_size=1, max_size=255) | st.sampled_from(["root", "1234", "a" * 255, "Bob"]))
def test_any_user_can_have_a_uai(username):
    line = passwd_of(User("id", username, last_name=username), OPTIONS, has_home=False)
    assert check_passwd("passwd", line).split(":")[2:4] == ["1000", "100"]
    assert DNS_LABEL.allows(f"{new_name(username)}-ssh")
