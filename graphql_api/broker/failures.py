"""Limits failed attempts. One is a whole connection, however many keys it has offered."""

import ipaddress
from collections import OrderedDict

_MINUTE = 60
# Many people may share an address, so one of them must not be able to lock out the rest at once.
_NAMES_AT_AN_ADDRESS = 10
_IPV6_SUBSCRIBER_BITS = 64
MOST_REMEMBERED = 20_000


class Failures:
    """Allows `per_minute` for a name from one address, and ten times that for the address."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        # When each will have worked off its failures. Hashes, since strangers choose the names.
        self._clear_at: OrderedDict[int, float] = OrderedDict()

    def __len__(self) -> int:
        return len(self._clear_at)

    def record(self, address: str, name: str, now: float) -> None:
        for key, cost in self._costs(address, name):
            self._clear_at[key] = min(max(self._clear_at.pop(key, now), now) + cost, now + _MINUTE)
        while len(self._clear_at) > MOST_REMEMBERED:
            self._clear_at.popitem(last=False)

    def seconds_barred(self, address: str, name: str, now: float) -> float:
        waits = (
            self._clear_at.get(key, now) + cost - now - _MINUTE
            for key, cost in self._costs(address, name)
        )
        return max([0, *(round(wait, 3) for wait in waits)])

    def _costs(self, address: str, name: str) -> list[tuple[int, float]]:
        if not self._per_minute:
            return []
        source, cost = _source(address), _MINUTE / self._per_minute
        return [(hash((source, name.lower())), cost), (hash(source), cost / _NAMES_AT_AN_ADDRESS)]


def _source(address: str) -> str:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv4Address):
        return address
    return str(parsed.ipv4_mapped or int(parsed) >> _IPV6_SUBSCRIBER_BITS)
