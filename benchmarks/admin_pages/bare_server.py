"""The yardstick: Strawberry's own ASGI view under uvicorn, answering from memory.

`python -m benchmarks.admin_pages.bare_server RECORDING PORT` serves the recording's Nth answer at
/N. It has no router, middleware or authentication, and never searches, sorts or pages.
"""

import sys
from pathlib import Path
from typing import Any

import graphql
import orjson
import uvicorn
from strawberry.asgi import GraphQL

from benchmarks.admin_pages.bare_schema import BareSchema
from graphql_api.base.documents import Document
from graphql_api.devstack.ports import LOOPBACK


class _View(GraphQL[Any, Any]):
    def __init__(self, recording: Document) -> None:
        bare = BareSchema(graphql.build_schema(recording["schema"]))
        super().__init__(bare.schema)
        self._roots = {
            f"/{number}": bare.root_value(query, data)
            for number, (query, data) in enumerate(recording["answers"])
        }

    async def get_root_value(self, request: Any) -> Any:
        return self._roots.get(request.scope["path"])

    # Moorage uses orjson too.
    def decode_json(self, data: str | bytes) -> object:
        return orjson.loads(data)

    def encode_json(self, data: object) -> bytes:
        return orjson.dumps(data)


if __name__ == "__main__":
    uvicorn.run(
        _View(orjson.loads(Path(sys.argv[1]).read_bytes())),
        host=LOOPBACK,
        port=int(sys.argv[2]),
        lifespan="off",
        log_level="warning",
        access_log=False,
        server_header=False,
    )
