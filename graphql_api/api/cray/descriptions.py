"""A UAI as Cray would show it."""

from datetime import datetime, timedelta

from graphql_api.base.documents import Document
from graphql_api.uai.model import Uai
from graphql_api.uai.standing import Standing, UaiStatus


def described(uai: Uai, standing: Standing, now: datetime) -> Document:
    # Scripts compare the reason of one that waits. Elsewhere a sentence says more.
    message = standing.reason if standing.status is UaiStatus.WAITING else standing.message
    user = f"{name}@" if (name := uai.snapshot.login_name) else ""
    fields = {
        "uai_name": uai.name,
        "username": uai.snapshot.owner_name,
        "uai_img": uai.snapshot.image,
        "uai_status": standing.status.value,
        "uai_msg": message or "",
        "uai_ip": standing.host,
        "uai_connect_string": standing.connect_string or f"ssh {user}<pending IP Address>",
        "uai_portmap": {str(own): outer for own, outer in standing.port_map.items()},
        "uai_host": standing.node,
        "uai_age": age(now - uai.created_at),
    }
    return {name: value for name, value in fields.items() if value is not None}


def age(elapsed: timedelta) -> str:
    hours, minutes = divmod(max(0, elapsed // timedelta(minutes=1)), 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours}h"
    return f"{hours}h{minutes}m" if hours else f"{minutes}m"
