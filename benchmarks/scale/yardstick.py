"""Work that is the same at either size, and so shows how the machine's speed has drifted."""

import time
from statistics import median

from graphql import build_schema, execute_sync, parse

_SCHEMA = build_schema("type Query { rows: [Row] } type Row { id: ID, name: String }")
_QUERY = parse("{ rows { id name } }")
_DATA = {"rows": [{"id": number, "name": "row"} for number in range(50)]}


class Yardstick:
    def __init__(self) -> None:
        self._seconds: list[float] = []

    @property
    def ms(self) -> float:
        return median(self._seconds) * 1000

    def sample(self) -> None:
        began = time.perf_counter()
        execute_sync(_SCHEMA, _QUERY, _DATA)
        self._seconds.append(time.perf_counter() - began)
