"""What the policy allows and refuses. There is no webhook here, so it stands alone."""

import asyncio
import json

import pytest

from graphql_api.backends.resources import NAMESPACES, PODS, Resource
from graphql_api.base.documents import dig, merged, nest
from graphql_api.devstack.cluster_setup import apply, path_of
from graphql_api.devstack.toolchain import ensure_toolchain
from graphql_api.foreign.json_patch import json_pointer
from graphql_api.foreign.kinds import JOB, JOB_SET, KINDS, POD, RAY_CLUSTER, RAY_JOB
from graphql_api.foreign.marks import GATE, GUARDED, HELD, RELEASED
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.install.cluster import USER_NAME
from graphql_api.pods.labels import POD_LABELS, WORKLOAD
from tests.support.commands import run
from tests.support.guard import CUSTOM_KINDS, define
from tests.support.policy import USER, Trials, gates, held, labelled, lifted, noted, released
from tests.support.waiting import until
from tests.support.work import container, controlled_by, work
from tests.support.world import GPU, unique

JOBS = [kind for kind in KINDS if kind is not POD]
KUBEFLOW = [kind for kind in JOBS if "runPolicy" in kind.suspend]
OPERATOR = "system:serviceaccount:ray-system:kuberay-operator"
DAEMON_SETS = "system:serviceaccount:kube-system:daemon-set-controller"
COLLECTOR = "system:serviceaccount:kube-system:generic-garbage-collector"
SIZE = {"cpu": 1, GPU: 1}

NOT_HELD = "has not held this"
RELEASING = "Only Moorage releases"
MORE_PODS = "more pods than Moorage admitted"
RESHAPING = "changes the containers, resources or placement"
FORGING = "Only Moorage sets, changes or removes"
ADOPTING = "Only an operator may"


@pytest.fixture(scope="module")
async def policies(local_guard, kube):
    manifests = [each for each in local_guard.manifests if "Policy" in each["kind"]]
    await define(kube, *CUSTOM_KINDS)
    await apply(kube, manifests)
    yield [each for each in manifests if each["kind"] == "ValidatingAdmissionPolicy"]
    for manifest in reversed(manifests):
        await kube.request("DELETE", path_of(manifest))


@pytest.fixture(scope="module")
async def trials(stack):
    trials = Trials(stack.env["KUBECONFIG"])
    yield trials
    await trials.client.aclose()


@pytest.fixture
async def team(policies, trials, world, kube):
    """A guarded namespace. The server of `world` has no guard, so it leaves the label alone."""
    name = unique("team")
    await kube.create(NAMESPACES, merged(namespace_manifest(name), labelled({GUARDED: "true"})))
    await until(lambda: trials.send(work(PODS, name)), lambda answer: NOT_HELD in answer.text)
    yield name
    await kube.patch(NAMESPACES, None, name, labelled({GUARDED: None}))
    for kind in reversed(KINDS):
        options = {"propagationPolicy": "Background"}
        await kube.request("DELETE", kind.resource.path(name), body=options)


def setting(pointer, value):
    return [{"op": "add", "path": json_pointer(pointer), "value": value}]


def last_template(kind, manifest):
    """Where the template is that `work` gives the limits."""
    return [part.pointer for part in kind.parts(manifest) if part.pointer is not None][-1]


def suspending(kind):
    return setting(kind.suspend, True)


async def test_only_moorage_releases_work(trials, team):
    for kind in KINDS:
        plain = work(kind.resource, team)
        trials.refuses("create it running", NOT_HELD, plain)
        trials.allows("create it running, as Moorage", plain, by=USER_NAME)
        trials.allows("create it running, elsewhere", work(kind.resource, "default"))
        trials.allows("create it held", held(kind, team))
        pinned = work(kind.resource, team, pod={"nodeName": "gpu-1"})
        pinned = merged(pinned, lifted(kind, True) if kind.suspend else {})
        trials.refuses("name a node", "nodeName would skip", pinned)

        waiting, running = [await trials.given(state(kind, team)) for state in (held, released)]
        trials.refuses("release it", RELEASING, waiting, lifted(kind))
        trials.refuses("drop the field", RELEASING, waiting, lifted(kind, None))
        trials.refuses("release it, as an operator", RELEASING, waiting, lifted(kind), by=OPERATOR)
        trials.allows("release it, as Moorage", waiting, lifted(kind), by=USER_NAME)
        trials.allows("delete it", running, {}, method="DELETE")
        trials.allows("write its status", running, {"status": {"conditions": []}}, part="status")
        if kind.suspend:
            trials.allows("suspend it", running, suspending(kind))

    twice_gated = await trials.given(merged(held(POD, team), gates(GATE, "example.com/other")))
    trials.allows("lift another gate", twice_gated, gates(GATE))
    trials.refuses("leave another gate", RELEASING, twice_gated, gates("example.com/other"))
    binding = {"metadata": {"name": twice_gated["metadata"]["name"]}, "target": {"name": "gpu-1"}}
    trials.refuses(
        "bind it", "schedulingGates", twice_gated, binding, part="binding", method="POST"
    )

    selector = {"clusterSelector": {"ray.io/cluster": "shared"}}
    guest = work(RAY_JOB.resource, team, rayClusterSpec=None, **selector)
    trials.allows("run on another's cluster", guest)
    greedy = {"spec": {"submitterPodTemplate": {"spec": {"containers": [container(SIZE)]}}}}
    trials.refuses("give its submitter a GPU", "cannot have devices", merged(guest, greedy))
    guest = await trials.given(merged(guest, {"metadata": {"name": "guest"}}))
    trials.refuses("give it one later", "cannot have devices", guest, greedy)
    trials.refuses("drop its selector", "cannot be", guest, {"spec": {"clusterSelector": None}})
    host = await trials.given(released(RAY_JOB, team))
    trials.refuses("add a selector", "cannot be added", host, {"spec": selector})
    lasting = {"spec": {"shutdownAfterJobFinishes": False}}
    trials.refuses("keep its cluster", "must stay true", host, lasting)
    assert await trials.verdicts() == []


async def test_running_work_may_shrink_and_only_suspended_work_may_grow(trials, team):
    async def counts(kind, pointer, *, spec=None):
        manifest = released(kind, team, **(spec or {}))
        manifest = (await trials.send(manifest, by=USER_NAME, dry_run=False)).json()
        await trials.send(manifest, setting(pointer, 2), by=USER_NAME, dry_run=False)
        name = json_pointer(pointer)
        trials.refuses(f"raise {name}", MORE_PODS, manifest, setting(pointer, 3))
        trials.allows(f"lower {name}", manifest, setting(pointer, 1))
        trials.allows(f"suspend, raise {name}", manifest, suspending(kind) + setting(pointer, 3))

    await counts(JOB, ("spec", "parallelism"))
    indexed = {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
    elastic = await trials.given(released(JOB, team, **indexed))
    trials.refuses("grow", MORE_PODS, elastic, {"spec": {"completions": 3, "parallelism": 3}})
    for field in (
        ("replicas",),
        *(("template", "spec", f) for f in ("parallelism", "completions")),
    ):
        await counts(JOB_SET, ("spec", "replicatedJobs", 0, *field))
    for kind in (RAY_CLUSTER, RAY_JOB):
        group = last_template(kind, work(kind.resource))[:-1]
        for field in ("replicas", "minReplicas", "maxReplicas", "numOfHosts"):
            await counts(kind, (*group, field))
    for kind in KUBEFLOW:
        await counts(kind, (*last_template(kind, work(kind.resource))[:-1], "replicas"))

    for kind in CUSTOM_KINDS:
        waiting, running = [await trials.given(s(kind, team, SIZE)) for s in (held, released)]
        template = last_template(kind, running)
        limits = ("containers", 0, "resources", "limits")
        for field, value in {
            (*limits, GPU): 2,
            (*limits, "cpu"): "500m",
            (*limits, "memory"): "1Gi",
            ("containers", "-"): container(name="more"),
            ("initContainers",): [container(name="first")],
            ("resources",): {"requests": {"cpu": 9}},
            ("nodeSelector",): {"nvidia.com/gpu.product": "A100"},
            ("affinity",): {"nodeAffinity": {}},
            ("resourceClaims",): [{"name": "gpu"}],
        }.items():
            change = setting((*template, "spec", *field), value)
            trials.refuses(f"set {field}", RESHAPING, running, change)
            trials.allows(f"set {field} while it waits", waiting, change)
        pin = setting((*template, "spec", "nodeName"), "gpu-1")
        trials.refuses("name a node while it waits", "nodeName would skip", waiting, pin)
        rewritten = setting((*template, "spec", *limits), {"cpu": "1000m", GPU: "1"})
        rewritten += setting((*template, "metadata"), {"creationTimestamp": None})
        trials.allows("write it back as a typed client does", running, rewritten)

        group = template[: -3 if kind is JOB_SET else -1]
        beside = (*group[:-1], "Evaluator" if kind in KUBEFLOW else "-")
        copied = [{"op": "copy", "from": json_pointer(group), "path": json_pointer(beside)}]
        trials.refuses("add a group", "has not admitted the", running, copied)
        trials.allows("remove a group", running, [{"op": "remove", "path": json_pointer(group)}])

    pod, gated = [await trials.given(s(POD, team, {"cpu": 1})) for s in (released, held)]
    resources = ("spec", "containers", 0, "resources")
    less, more = (
        setting(resources, {"limits": {"cpu": n}, "requests": {"cpu": n}}) for n in (0.5, 2)
    )
    trials.refuses("resize it up", "Create a larger pod", pod, more, part="resize")
    trials.allows("resize it down", pod, less, part="resize")
    trials.allows("resize it up while it waits", gated, more, part="resize")
    trials.allows("change its image", pod, setting(("spec", "containers", 0, "image"), "newer"))

    [pytorch] = (kind for kind in KUBEFLOW if kind.name == "PyTorchJob")
    scaled = await trials.given(released(pytorch, team))
    trials.refuses("scale up", "Scaling up", scaled, {"spec": {"replicas": 2}}, part="scale")
    trials.allows("scale down", scaled, {"spec": {"replicas": 0}}, part="scale")
    assert await trials.verdicts() == []


async def test_rays_autoscaler_moves_within_its_bounds_in_a_cluster_of_many_groups(trials, team):
    pod = {"spec": {"containers": [container(SIZE, name=f"c{n}") for n in range(4)]}}
    groups = [
        {"groupName": f"group-{n}", "replicas": 1, "maxReplicas": 4, "template": pod}
        for n in range(100)
    ]
    fixed = await trials.given(released(RAY_CLUSTER, team))
    scaling = released(RAY_CLUSTER, team, enableInTreeAutoscaling=True, workerGroupSpecs=groups)
    scaling = await trials.given(scaling)
    replicas, switch = (
        ("spec", "workerGroupSpecs", 7, "replicas"),
        ("spec", "enableInTreeAutoscaling"),
    )

    trials.allows("go to the bound", scaling, setting(replicas, 4))
    trials.refuses("pass it", f"group-7 {MORE_PODS}", scaling, setting(replicas, 5))
    trials.allows("stop scaling", scaling, setting(switch, False))
    trials.refuses(
        "stop, and grow", MORE_PODS, scaling, setting(switch, False) + setting(replicas, 2)
    )
    trials.refuses("start scaling", "has not admitted the autoscaler", fixed, setting(switch, True))
    options = {"spec": {"autoscalerOptions": {"resources": {"limits": {"cpu": 64}}}}}
    trials.refuses("enlarge the autoscaler", RESHAPING, scaling, options)
    assert await trials.verdicts() == []


async def test_moorages_marks_cannot_be_forged(trials, team):
    for kind in KINDS:
        new, running = held(kind, team), await trials.given(released(kind, team))
        trials.refuses("create it as released", f"{FORGING} {RELEASED}", merged(new, noted("1")))
        trials.refuses("hold it as another kind", FORGING, merged(new, labelled({HELD: "Other"})))
        trials.refuses("change the note", FORGING, running, noted("2"))
        trials.refuses("remove the note", FORGING, running, noted(None))
        trials.refuses("remove the hold", FORGING, running, labelled({HELD: None}))
        trials.allows("label it", running, labelled({"app.kubernetes.io/managed-by": "Helm"}))
        if kind is not POD:
            waiting, template = await trials.given(held(kind, team)), last_template(kind, new)
            for mark in (labelled({HELD: kind.name}), labelled({WORKLOAD: "x"}), noted("1")):
                if kind is JOB:
                    forged = merged(new, nest(template, mark))
                    trials.refuses(f"put {mark} in a template", FORGING, forged)
                else:
                    change = setting((*template, "metadata"), mark["metadata"])
                    trials.refuses(f"put {mark} in a template", FORGING, waiting, change)
            if kind is JOB_SET:
                change = setting((*template[:-2], "metadata"), {"labels": {HELD: "Job"}})
                trials.refuses("mark its Jobs", FORGING, waiting, change)
    for label in POD_LABELS:
        forged = merged(held(POD, team), labelled({label: "moorage"}))
        trials.refuses(f"create it with {label}", f"{FORGING} {label}", forged)
    own = await trials.given(merged(work(PODS, team), labelled({WORKLOAD: "x"})))
    trials.refuses("disown Moorage's", FORGING, own, labelled({WORKLOAD: None}))
    assert await trials.verdicts() == []


async def test_children_are_exempt_by_who_creates_them(trials, team, kube):
    parent = await trials.given(released(RAY_JOB, team))
    owned = {"metadata": controlled_by(parent)}
    copied = merged(labelled({HELD: "RayJob"}), noted("1"))
    for kind in (POD, JOB, RAY_CLUSTER):
        child = merged(work(kind.resource, team), owned)
        trials.allows("create a child", merged(child, copied), by=OPERATOR)
        trials.refuses("pass for a child", NOT_HELD, child)
        trials.refuses("create no child", NOT_HELD, work(kind.resource, team), by=OPERATOR)
        running = await trials.given(released(kind, team))
        trials.refuses("become a child", ADOPTING, running, owned)
        pretender = await trials.given(merged(held(kind, team), owned))
        trials.refuses("resume a pretender", RELEASING, pretender, lifted(kind), by=OPERATOR)

    paused = merged(work(JOB.resource, team, suspend=True), owned)
    trials.refuses("create a child for its parent to resume", ADOPTING, paused)
    paused = await trials.given(merged(paused, {"metadata": {"name": "paused"}}))
    trials.allows("resume a child", paused, lifted(JOB), by=OPERATOR)
    trials.refuses("resume another's child", RELEASING, paused, lifted(JOB))
    trials.refuses("enlarge a suspended child", MORE_PODS, paused, {"spec": {"parallelism": 2}})
    trials.allows("orphan it", paused, {"metadata": {"ownerReferences": None}}, by=COLLECTOR)

    daemons = work(Resource("apps/v1", "DaemonSet", "daemonsets"), team)
    daemon = work(PODS, team, metadata=controlled_by(daemons))
    trials.allows("create a daemon", daemon, by=DAEMON_SETS)
    trials.refuses("pass for a daemon", NOT_HELD, daemon)
    forged = merged(daemon, labelled({WORKLOAD: "x"}))
    trials.refuses("forge through a DaemonSet", FORGING, forged, by=DAEMON_SETS)
    static = {"annotations": {"kubernetes.io/config.mirror": "x"}}
    mirror = work(PODS, team, pod={"nodeName": "gpu-1"}, metadata=static)
    trials.allows("mirror a static pod", mirror, by="system:node:gpu-1")
    trials.refuses("pass for a mirror", "nodeName would skip", mirror)
    assert await trials.verdicts() == []

    uid = (await trials.given(released(JOB, team, parallelism=2)))["metadata"]["uid"]
    selector = f"batch.kubernetes.io/controller-uid={uid}"
    await until(lambda: kube.list(PODS, team, labelSelector=selector), lambda got: len(got[0]) == 2)


async def test_work_from_before_the_guard_can_be_tidied_away(trials, team, kube):
    metadata = {"finalizers": ["example.com/keep"], "labels": {"primehub.io/user": "ana"}}
    olds = [work(k.resource, team, pod={"nodeName": "gone"}, metadata=metadata) for k in KINDS]
    shapeless = work(RAY_CLUSTER.resource, team, metadata=metadata, workerGroupSpecs="none")
    for number, manifest in enumerate((*olds, shapeless)):
        old, freed = await trials.given(manifest), {"metadata": {"finalizers": None}}
        trials.allows(f"remove finalizer {number}", old, freed)
        trials.allows(f"label {number}", old, labelled({"team": "video"}))
        assert await trials.verdicts() == []
        assert (await trials.send(old, {}, method="DELETE", dry_run=False)).is_success
        answer = await trials.send(old, freed, dry_run=False)
        assert answer.is_success, answer.text
    await kube.request("DELETE", PODS.path(team), body={"gracePeriodSeconds": 0})


async def test_kubectl_applies_an_unchanged_manifest_again(trials, team, stack):
    async def kubectl_apply(manifests, **options):
        program, text = (
            (await ensure_toolchain()).bin / "kubectl",
            "\n".join(map(json.dumps, manifests)),
        )
        flags = (f"--kubeconfig={stack.env['KUBECONFIG']}", "--validate=false", "--cache-dir=")
        return await run(program, "apply", *flags, "--filename=-", text=text, **options)

    async def as_moorage(manifests, patch):
        changes = (trials.send(m, patch(m), by=USER_NAME, dry_run=False) for m in manifests)
        assert all(answer.is_success for answer in await asyncio.gather(*changes))

    kinds = {kind.name: kind for kind in KINDS}
    plain = [work(kind.resource, team, SIZE) for kind in KINDS]
    paused = [merged(work(kind.resource, team, SIZE), lifted(kind, True)) for kind in JOBS]
    for manifest in plain + paused:
        # As the first apply leaves it, after the webhook.
        kind, applied = kinds[manifest["kind"]], json.dumps(manifest)
        note = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}}
        hold = lifted(kind, True) if kind.suspend else gates(GATE)
        await trials.given(
            merged(merged(manifest, hold | labelled({HELD: kind.name})), {"metadata": note})
        )
    await kubectl_apply(plain + paused)
    await as_moorage(plain + paused, lambda m: lifted(kinds[m["kind"]]) | noted("1"))
    await kubectl_apply(plain + paused)

    # A list is replaced whole, so here it would free the workers from their type of GPU.
    [ray] = (each for each in plain if each["kind"] == RAY_CLUSTER.name)
    selector = (*last_template(RAY_CLUSTER, ray), "spec", "nodeSelector")
    await as_moorage([ray], lambda _: setting(selector, {"nvidia.com/gpu.product": "K80"}))
    assert RESHAPING in await kubectl_apply([ray], status=1)


async def test_a_namespaces_own_administrator_can_neither_unguard_it_nor_bind(trials, team, kube):
    rbac = "rbac.authorization.k8s.io"
    header = {"apiVersion": f"{rbac}/v1", "metadata": {"name": "owner", "namespace": team}}
    rule = {"apiGroups": [""], "resources": ["namespaces", "namespaces/status"], "verbs": ["*"]}
    await apply(kube, [header | {"kind": "Role", "rules": [rule]}])
    for kind, name in (("ClusterRole", "admin"), ("Role", "owner")):
        binding = {
            "kind": "RoleBinding",
            "metadata": {"name": name, "namespace": team},
            "roleRef": {"apiGroup": rbac, "kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": USER}],
        }
        await apply(kube, [header | binding])
    namespace, unguarded = namespace_manifest(team), labelled({GUARDED: None})
    relabel = labelled({"team": "video"})
    await until(lambda: trials.send(namespace, relabel, groups=()), lambda got: got.is_success)

    refusal = "keeps this namespace to its quota"
    trials.refuses("unguard it", refusal, namespace, unguarded, groups=())
    trials.refuses("say no", refusal, namespace, labelled({GUARDED: "false"}), groups=())
    trials.refuses("go by its status", refusal, namespace, unguarded, groups=(), part="status")
    trials.allows("unguard it, as Moorage", namespace, unguarded, by=USER_NAME, groups=())
    trials.allows("unguard it, as the cluster's administrator", namespace, unguarded)
    pod = await trials.given(released(POD, team))
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "gpu-1"}}
    trials.refuses(
        "bind it", "cannot create", pod, binding, part="binding", method="POST", groups=()
    )
    assert await trials.verdicts() == []


async def test_every_expression_passes_the_type_check(policies, kube):
    for policy in policies:
        checked = await until(
            lambda policy=policy: kube.request("GET", path_of(policy)),
            lambda found: dig(found, "status", "observedGeneration"),
        )
        assert not dig(checked, "status", "typeChecking", "expressionWarnings")
