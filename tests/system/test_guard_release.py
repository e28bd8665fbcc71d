"""`moorage release`, against a server that is still running."""

import pytest

from graphql_api.backends.resources import PODS
from graphql_api.base.documents import dig, merged
from graphql_api.devstack.cluster_setup import apply, path_of
from graphql_api.foreign.kinds import JOB, KINDS, POD, RAY_CLUSTER, RAY_JOB
from graphql_api.foreign.marks import HELD, RELEASED
from graphql_api.foreign.release_note import ReleaseNote
from tests.support.commands import forked_moorage, moorage
from tests.support.guard import CUSTOM_KINDS, define
from tests.support.policy import gates, lifted, noted
from tests.support.waiting import until
from tests.support.work import controlled_by, work
from tests.support.world import GPU


@pytest.fixture
async def guarded(guard, local_guard, kube):
    await define(kube, *CUSTOM_KINDS)
    # There is no node, so the server releases nothing itself.
    yield await guard.namespace(max={GPU: 1})
    await local_guard.install()


def refusing_updates(namespace):
    """Somebody else's policy, which lets no Job named `stuck` change."""
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace}}
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["UPDATE"]}]},
        "validations": [
            {"expression": "object.metadata.name != 'stuck'", "message": "it is frozen"}
        ],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    return [
        header | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        header | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]


async def test_all_that_moorage_holds_is_released_and_nothing_else(
    guard, guarded, kube, own_kube, stack
):
    async def now(kind, manifest):
        return await kube.get(kind.resource, guarded, manifest["metadata"]["name"])

    def new(kind, **options):
        return work(kind.resource, guarded, {GPU: 1}, **options)

    obstacle = refusing_updates(guarded)
    await apply(kube, obstacle)
    ours = [(kind, await kube.create(kind.resource, new(kind))) for kind in KINDS]
    taken_back = await kube.create(JOB.resource, new(JOB, suspend=True))
    note = noted(ReleaseNote(taken_back["metadata"]["uid"], "earlier", None).encode())
    await own_kube.patch(JOB.resource, guarded, taken_back["metadata"]["name"], note)
    ours.append((JOB, taken_back))
    twice_gated = await kube.create(PODS, merged(new(POD), gates("example.com/other")))
    paused = await kube.create(JOB.resource, new(JOB, suspend=True))
    child = new(RAY_CLUSTER, suspend=True, metadata=controlled_by(dict(ours)[RAY_JOB]))
    operator = await guard.account("ray-system", "kuberay-operator", editing=guarded)
    child = await operator.create(RAY_CLUSTER.resource, merged(child, note))
    stuck = await kube.create(JOB.resource, new(JOB, metadata={"name": "stuck"}))

    # As the cluster's administrator, whom the policy binds until it has gone.
    try:
        said = await moorage("release", f"--kubeconfig={stack.env['KUBECONFIG']}", status=1)
    finally:
        for manifest in obstacle:
            await kube.request("DELETE", path_of(manifest))
    assert f"Job {guarded}/stuck: " in said
    assert "it is frozen" in said
    for kind, manifest in ours:
        assert f"Released the {kind.name} {guarded}/{manifest['metadata']['name']}." in said
        found = await now(kind, manifest)
        assert merged(found, lifted(kind)) == found
        assert HELD not in found["metadata"].get("labels", ())
        assert RELEASED not in found["metadata"].get("annotations", ())
    assert (await now(POD, twice_gated))["spec"]["schedulingGates"] == [
        {"name": "example.com/other"}
    ]
    assert (await now(JOB, paused))["spec"]["suspend"]
    assert (await now(RAY_CLUSTER, child))["spec"]["suspend"]
    assert not dig(await kube.create(PODS, new(POD), dry_run=True), "spec", "schedulingGates")

    own = {"MOORAGE_KUBECONFIG": stack.env["MOORAGE_KUBECONFIG"]}
    await until(
        lambda: forked_moorage("release", env=own, status=None), lambda said: "nothing" in said
    )
    assert not (await now(JOB, stuck))["spec"]["suspend"]
    assert (
        await forked_moorage("release", env=own) == "The guard is off, and Moorage holds nothing.\n"
    )
