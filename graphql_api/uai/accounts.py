"""The Unix account of a UAI's user, as a line of /etc/passwd. No I/O."""

import re

from graphql_api.base.errors import BadInput
from graphql_api.base.names import NameRule, check_text, digest, is_numeral
from graphql_api.identity.model import User
from graphql_api.pods.template import HOME
from graphql_api.uai.options import UaiOptions

LARGEST_ID = 2**32 - 2

_NAME = NameRule(
    r"(?![0-9]+$)[A-Za-z0-9_][-A-Za-z0-9_.@+]*", 32, "letters, digits and '_.@+-', not only digits"
)
# Images have these already, and the first line with a name wins.
_SYSTEM_NAMES = {
    *("root", "daemon", "bin", "sys", "adm", "sync", "games", "man", "lp", "mail", "news", "uucp"),
    *("proxy", "www-data", "backup", "list", "irc", "operator", "ftp", "nobody", "sshd"),
}
_UNFIT = re.compile(r"[:\x00-\x1f\x7f]")


def check_passwd(field: str, line: str) -> str:
    parts = check_text(field, line, 1000).split(":")
    if len(parts) != 7 or any(map(_UNFIT.search, parts)):
        raise BadInput(field, "must be one line of the form name::uid:gid:full name:home:shell")
    name, password, uid, gid, _full_name, home, shell = parts
    if _NAME.check(field, name) in _SYSTEM_NAMES:
        raise BadInput(field, f'"{name}" is an account of the system; choose another name')
    if password not in ("", "x", "*"):
        raise BadInput(field, "has a password, but logins go by keys; leave it empty")
    for what, number, least in (("uid", uid, 1), ("gid", gid, 0)):
        if not (is_numeral(number, 10) and least <= int(number) <= LARGEST_ID):
            raise BadInput(field, f"the {what} must be a number from {least} to {LARGEST_ID}")
    for what, path in (("home", home), ("shell", shell)):
        if not path.startswith("/"):
            raise BadInput(field, f"the {what} must be an absolute path")
    return line


def passwd_of(user: User, options: UaiOptions, *, has_home: bool) -> str:
    """The same in each of the user's UAIs. The attributes are those that LDAP has."""
    name, given = _login_name(user.username), user.attributes.text
    parts = (
        name,
        "",
        given("uidNumber") or str(options.uid),
        given("gidNumber") or str(options.gid),
        _UNFIT.sub(" ", " ".join(filter(None, (user.first_name, user.last_name))))[:200],
        HOME if has_home else given("homeDirectory") or f"/home/{name}",
        given("loginShell") or "/bin/bash",
    )
    attributes = f"uidNumber, gidNumber, homeDirectory and loginShell of {user.username}"
    return check_passwd(attributes, ":".join(parts))


def _login_name(username: str) -> str:
    if _NAME.allows(username) and username not in _SYSTEM_NAMES:
        return username
    readable = re.sub("[^A-Za-z0-9]+", "-", username).strip("-")[:20]
    return f"{readable or 'user'}-{digest(username)}"
