"""The failure that the local cluster reports to whoever started it."""

from graphql_api.base.errors import MoorageError


class StackError(MoorageError):
    """The local cluster cannot start, or has broken."""
