"""What the process behind `Forked` imports, once for all its forks."""

# ruff: noqa: F401

import gc

import primehub.cli
import pytest  # Each fork imports the parent's main script again.

import graphql_api.api.server
import graphql_api.broker.run
import graphql_api.cli.launching
import graphql_api.cli.main
import graphql_api.doctor.examine

# Otherwise a fork's first full collection would copy every page that it shares.
gc.freeze()
