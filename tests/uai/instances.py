"""UAIs for the tests that need no cluster."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.catalog.uai_classes import Timeout
from graphql_api.devices.model import Spot
from graphql_api.pods.template import Template
from graphql_api.uai.model import Uai
from graphql_api.uai.options import UaiOptions
from graphql_api.uai.snapshot import Snapshot
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import NOW, admitted, demand, job, queued
from tests.workloads.test_transitions import RUNNING, told

OPTIONS = UaiOptions(own_namespace="moorage-system", api_url="http://moorage")
NODES = {"matchExpressions": [{"key": "uas", "operator": "NotIn", "values": ["False"]}]}


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def waiting(*, attachments=(), **fields):
    """The workload of a UAI with a soft timeout of 100 s, and a hard one of 1,000 s."""
    usual = {"passwd": "ada::1000:100::/home/ada:/bin/sh", "timeout": Timeout(100, 1000, 60)}
    snapshot = Snapshot(name="desk", creator_id="", image="ssh:1", host_key="", **usual | fields)
    template = Template(image="ssh:1", has_shell=True, attachments=attachments).encode()
    need = demand(node_terms=(NODES,))
    spec = job(need, template=template, request=snapshot.encode(), stays_up=True)
    return queued(replace(spec, kind=WorkloadKind.UAI))


def starting(workload=None, second=0, **fields):
    return admitted(workload or waiting(**fields), Spot("n1"), now=at(second))


def running(since=1, **fields):
    return told(starting(**fields), RUNNING, at=since)


def uai(*replicas):
    return Uai(replicas)
