import json
import runpy
import sys
from itertools import islice

import pytest

from benchmarks.packing.baselines import BestFit
from benchmarks.packing.cluster import Cluster, Place, Violation
from benchmarks.packing.departures import Job, serve
from benchmarks.packing.filling import arrivals, fill
from benchmarks.packing.moorage import Moorage
from benchmarks.packing.trace import Machine, Request, Trace, TraceError, read_trace
from tests.builders import cases

NODES = """sn,cpu_milli,memory_mib,gpu,model
a,64000,1000,16,V100 32GB
b,64000,1000,4,V100
c,8000,1000,,
"""
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec
p,1000,10,1,,V100|V100
q,1000,,1,500.0,
r,1000,10,0,0,V100
"""
V100 = frozenset(["V100"])


@pytest.fixture
def files(tmp_path):
    def write(nodes=NODES, pods=PODS):
        for name, text in (("nodes.csv", nodes), ("pods.csv", pods)):
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "nodes.csv", tmp_path / "pods.csv"

    return write


@cases(
    "saved",
    {
        "plain": lambda text: text,
        "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        "with semicolons": lambda text: text.replace(",", ";"),
        "with tabs": lambda text: text.replace(",", "\t"),
        "with gaps": lambda text: "\n" + text.replace(",", " , ").replace("\n", ",\n,,\n"),
    },
)
def test_reading(files, saved):
    assert read_trace(*files(saved(NODES), saved(PODS))) == Trace(
        [
            Machine(64000, 1000, 16, "V100 32GB"),
            Machine(64000, 1000, 4, "V100"),
            (8000, 1000, 0, ""),
        ],
        [Request(1000, 10, 1, 1000, V100), Request(1000, 0, 1, 500), Request(1000, 10)],
    )


def test_optional_columns(files):
    trace = read_trace(*files("gpu,cpu_milli,memory_mib\n2,5,6", "num_gpu,cpu_milli\n2,1"))
    assert trace == Trace([Machine(5, 6, 2, "")], [Request(1, 0, 2, 1000)])


@cases(
    ("pods", "message"),
    {
        "empty": ("", "the header lacks cpu_milli, num_gpu"),
        "a title": ("Pods\n" + PODS, "line 1: the header lacks .* must name the columns"),
        "a column twice": (PODS.replace("name", "num_gpu"), "has num_gpu twice"),
        "not a number": (PODS.replace("500.0", "0.5"), "line 3: gpu_milli is '0.5'"),
        "ambiguous": (PODS.replace("p,1000", "p,1.000"), "line 2: cpu_milli is '1.000'"),
        "more than a card": (PODS.replace("500.0", "1500"), "from 1 to 1000"),
        "a long row": (PODS + "s,1,1,1,1000,T4,A10", "line 5: has 7 cells"),
        "a short row": (PODS + "s,1", "line 5: ends before the column num_gpu"),
        "no demand": ("cpu_milli,num_gpu\n1,0", "no pod asks for a GPU"),
        "UTF-16": (PODS.encode("utf-16"), "is not CSV in UTF-8"),
    },
)
def test_bad_input(files, pods, message):
    with pytest.raises(TraceError, match=message):
        read_trace(*files(pods=pods))


class Always(BestFit):
    def __init__(self, place):
        self.place = lambda *_: place


@cases(
    ("need", "place"),
    {
        "cores": (Request(11, 1), Place(0)),
        "memory": (Request(1, 11), Place(0)),
        "model": (Request(1, 1, 1, 100, V100), Place(0, (1,))),
        "a full card": (Request(1, 1, 1, 500), Place(0, (0,))),
        "one card twice": (Request(1, 1, 2, 100), Place(0, (1, 1))),
        "too few cards": (Request(1, 1, 2, 100), Place(0, (1,))),
        "no such card": (Request(1, 1, 1, 100), Place(0, (2,))),
        "refusing what fits": (Request(1, 1, 1, 100), None),
    },
)
def test_a_policy_that_breaks_a_rule_is_caught(need, place):
    cluster = Cluster([Machine(10, 10, 2, "T4")])
    assert cluster.offer(0, Request(0, 0, 1, 600), Always(Place(0, (0,))))
    with pytest.raises(Violation):
        cluster.offer(1, need, Always(place))


def test_a_model_matches_exactly_and_a_refused_request_counts_as_arrived(files):
    trace = read_trace(*files())
    requests = [Request(1, 1, 1, 1000, V100)] * 20 + [Request(1, 1, 5, 1000)] * 2
    assert fill(trace, requests, Moorage(trace.machines)) == (20, 45)


def test_each_row_arrives_before_any_is_drawn_again():
    trace = Trace([], [Request(cpu, 1) for cpu in range(50)])
    first = [*islice(arrivals(trace, 1), 50)]
    assert sorted(first) == trace.requests != first


def test_a_policy_hears_of_no_request_before_it_arrives(files):
    class Listener(BestFit):
        def hear(self, request):
            heard.append(request)

        def place(self, key, request, cluster):
            assert heard == requests[: key + 1]
            return super().place(key, request, cluster)

    trace, heard = read_trace(*files()), []
    requests = [*islice(arrivals(trace, 1), 30)]
    fill(trace, requests, Listener(trace.machines))
    assert heard == requests


def test_the_oldest_that_fits_starts_and_an_unfinished_wait_counts():
    trace, (half, whole) = (
        Trace([Machine(9, 9, 8, "")], []),
        (Request(1, 1, n, 1000) for n in (4, 8)),
    )
    story = [(half, 0, 2), (whole, 1, 9), (half, 1, 0.5), (half, 1.25, 0.25), (whole, 1.5, 9)]
    jobs = [Job(key, *each) for key, each in enumerate(story)]
    # From 1 to 3, only 4 GPUs are idle, and only from 1.75 to 2. The waits: 1, 0, 0.25 and 1.5.
    assert serve(trace, jobs, Moorage(trace.machines)) == (93.75, 75, 68.75, 125)


def test_the_command_ends_with_json(files, monkeypatch, capsys):
    paths = map(str, files(pods="cpu_milli,num_gpu\n1000,1"))
    monkeypatch.setattr(sys, "argv", ["packing", *paths, "--seeds", "2"])
    runpy.run_module("benchmarks.packing", run_name="__main__")
    summary, *_, last = capsys.readouterr().out.splitlines()
    assert summary.startswith("3 nodes with 20 GPUs of 2 models.")
    result = json.loads(last)
    assert (result["allocated_at_100"], result["allocated_at_130"]) == (100, 100)
    assert result["departures"]["moorage"] == result["departures"]["best_fit"]
