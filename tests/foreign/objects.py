"""Foreign jobs as the API server would hold them."""

import copy

from graphql_api.foreign import patches
from graphql_api.foreign.job import decode_job
from graphql_api.foreign.sizing import Defaults, spec_of
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.rights import applicant_for
from graphql_api.workloads.transitions import after_decision
from tests.builders import NOW, admit, queued, site
from tests.support.foreign import BY_NAME


def seen(manifest):
    given = {"name": "train", "uid": "u-1", "creationTimestamp": "2030-01-01T00:00:00Z"}
    metadata = {**manifest["metadata"], **given}
    return decode_job(BY_NAME[manifest["kind"]], {**manifest, "metadata": metadata})


def workload_of(manifest, defaults=None):
    return queued(spec_of(seen(manifest), defaults or Defaults()))


def decided(manifest, nodes, quota_tree=None, defaults=None):
    """Its workload after admission, and the fleet."""
    workload, where = workload_of(manifest, defaults), site(nodes, quota_tree)
    applicant = applicant_for(Applicant.of(workload), None, quota_tree)
    [decision] = admit(Ledger(), [applicant], where, NOW)
    return after_decision(workload, applicant, decision, NOW), where.hardware.fleet


def released(manifest, nodes, defaults=None):
    workload, fleet = decided(manifest, nodes, defaults=defaults)
    return workload, patched(manifest, patches.release(seen(manifest), workload, fleet)[0])


def patched(manifest, operations):
    result = copy.deepcopy(manifest)
    for each in (each for each in operations if each["op"] == "add"):
        *steps, last = (step.replace("~1", "/") for step in each["path"].split("/")[1:])
        holder = result
        for step in steps:
            holder = holder[int(step) if isinstance(holder, list) else step]
        holder[last] = copy.deepcopy(each["value"])
    return result
