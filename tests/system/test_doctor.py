"""`moorage doctor`, run as an administrator runs it."""

import os

from graphql_api.backends.resources import CLAIMS, NAMESPACES, Resource
from graphql_api.catalog.primehub import primehub_resource
from tests.support.api import connect
from tests.support.forked import run_forked
from tests.support.waiting import until
from tests.support.world import GPU, unique

CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")


async def doctor(stack, settings, *flags, **variables):
    env = os.environ | stack.env | {"MOORAGE_DATABASE_URL": settings["database_url"]} | variables
    process = await run_forked(("moorage", "doctor", *flags), env)
    output = process.stdout + process.stderr
    assert "Traceback" not in output
    assert process.returncode == ("All is well" not in output)
    return output


async def test_it_names_what_differs_and_repairs_only_what_loses_nothing(world, stack, settings):
    kube, strict, homeless = world.kube, await world.team(), await world.team()
    hollow, lost = unique("hollow"), unique("lost")
    await world.admin.create("Dataset", name=hollow, type="pv")
    await world.admin.create(
        "Dataset", name=strict.name, type="hostPath", hostPath="/x", groups=connect(strict)
    )
    await world.server.stop()

    enforce = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    await kube.patch(NAMESPACES, None, strict.namespace, enforce)
    await kube.request("DELETE", CLAIMS.path("hub", f"dataset-{hollow}"))
    await kube.request("DELETE", primehub_resource("Image").path("hub", strict.image))
    await world.realm.call("DELETE", f"roles/it:{strict.size}")
    attributes = {"moorage-namespace": [lost]}
    await world.realm.call(
        "PUT", f"groups/{homeless.id}", {"name": homeless.name, "attributes": attributes}
    )
    marks = {"moorage.dev/workload": "job-forgotten", "moorage.dev/attempt": "1"}
    stray = (await world.foreign_pod("hub", {"limits": {GPU: 1}}, marks))["metadata"]["name"]
    await until(lambda: kube.get(CLAIMS, "hub", f"dataset-{hollow}"), None)
    rules = (await kube.get(CLUSTER_ROLES, None, "moorage"))["rules"]
    fewer = [rule for rule in rules if rule["resources"] != ["pods/log"]]
    await kube.patch(CLUSTER_ROLES, None, "moorage", {"rules": fewer})
    try:
        report = await doctor(stack, settings)
    finally:
        await kube.patch(CLUSTER_ROLES, None, "moorage", {"rules": rules})

    mendable = [
        f'The instance type "{strict.size}" has no role',
        f"the namespace {lost}, which is missing",
    ]
    lasting = [
        f"kubectl label namespace {strict.namespace} pod-security.kubernetes.io/enforce=privileged",
        f"needs the PersistentVolumeClaim dataset-{hollow}",
        f'The role "img:{strict.image}" has no image',
        f"kubectl -n hub delete pod {stray}",
    ]
    for words in (*mendable, *lasting, "Moorage may not get pods/log cluster-wide"):
        assert words in report
    assert not await world.realm.has_role(f"it:{strict.size}")

    repaired = await doctor(stack, settings, "--repair")
    assert [words for words in lasting if words not in repaired] == []
    assert repaired.count("Repaired.") >= len(mendable)
    assert await world.realm.has_role(f"it:{strict.size}")
    assert await kube.get(NAMESPACES, None, lost)
    assert await world.realm.holders(f"img:{strict.image}") == {strict.name}


async def test_it_says_which_setting_to_check_when_a_store_refuses_it(world, stack, settings):
    report = await doctor(stack, settings, MOORAGE_KEYCLOAK_CLIENT_SECRET="wrong")
    assert "Check the MOORAGE_KEYCLOAK_* settings" in report
    assert "could not be compared" in report
