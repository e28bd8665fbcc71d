"""What a change locks of users and groups. `WorkloadSpec.subjects` must spell them alike."""

from graphql_api.identity.model import folded_name


def user_subject(user_id: str) -> str:
    return f"User/{user_id}"


def group_subject(group_id: str) -> str:
    return f"Group/{group_id}"


def username_subject(username: str) -> str:
    """What is locked while a user has no id yet."""
    return f"Username/{username}"


def group_name_subject(name: str) -> str:
    """What is locked while a group has no id yet."""
    return f"GroupName/{folded_name(name)}"
