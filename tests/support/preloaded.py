"""What the process behind `Forked` imports, once for all its forks."""

# ruff: noqa: F401

import gc

import anyio._backends._asyncio
import httpcore
import numpy.ma
import primehub.cli
import pytest  # Each fork imports the parent's main script again.
import sqlalchemy.dialects.sqlite
import uvicorn.protocols.http.httptools_impl
import uvicorn.protocols.websockets.websockets_sansio_impl
import uvloop

import graphql_api.api.server
import graphql_api.broker.run
import graphql_api.cli.launching
import graphql_api.cli.main
import graphql_api.doctor.examine
from graphql_api.api.schema import build_schema

build_schema()

# Otherwise a fork's first full collection would copy every page that it shares.
gc.freeze()
