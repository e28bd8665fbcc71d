from graphql_api.pods.footprint import effective
from tests.builders import GPU, cases


def container(cpu, name="c", **fields):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **fields}


def sidecar(cpu):
    return container(cpu, restartPolicy="Always")


@cases(
    "inits, spec, millicores",
    {
        "containers add up": ([], {}, 3000),
        "a small init container is free": ([container(2)], {}, 3000),
        "the largest init container counts": ([container(4), container(5)], {}, 5000),
        "a sidecar runs beside the containers": ([sidecar(1)], {}, 4000),
        "but not beside an earlier init container": ([container(5), sidecar(1)], {}, 5000),
        "a later one and the overhead add to it": (
            [container(5), sidecar(1), container("4.5")],
            {"overhead": {"cpu": "250m"}},
            5750,
        ),
        "a pod's own request replaces the sum": ([], {"resources": {"requests": {"cpu": 8}}}, 8000),
    },
)
def test_containers_of_two_cores_and_one(inits, spec, millicores):
    pod = {"spec": {"containers": [container(2), container(1)], "initContainers": inits, **spec}}
    assert effective(pod, "requests") == {"cpu": millicores}


@cases("wanted, actual", {"growing": (4, 1), "shrinking": (1, 4)})
def test_a_resize_is_charged_the_larger_size(wanted, actual):
    pod = {
        "spec": {"containers": [container(wanted)]},
        "status": {"containerStatuses": [container(actual)]},
    }
    assert effective(pod, "requests") == {"cpu": 4000}


def test_pod_level_limits_leave_gpus_alone_and_overhead_makes_no_limit():
    spec = {
        "containers": [{"name": "c", "resources": {"limits": {GPU: "2"}}}, {"name": "bare"}],
        "resources": {"limits": {"memory": "1G"}},
        "overhead": {"cpu": "1", "memory": "1M"},
    }
    assert effective({"spec": spec}, "limits") == {GPU: 2, "memory": 1_001_000_000}
