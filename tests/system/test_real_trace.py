"""It needs no cluster, but is too slow for the pure tests."""

from benchmarks.packing.baselines import BestFit
from benchmarks.packing.filling import arrivals, fill
from benchmarks.packing.moorage import Moorage
from benchmarks.packing.trace import read_trace


def test_packing_alibabas_trace_when_a_third_of_its_pods_name_models(real_data):
    folder = real_data / "openb"
    trace = read_trace(
        folder / "openb_node_list_gpu_node.csv", folder / "openb_pod_list_gpuspec33.csv"
    )
    ours, best_fit = (
        fill(trace, arrivals(trace, 1), policy(trace.machines)) for policy in (Moorage, BestFit)
    )
    assert ours.allocated_at_100 >= 94
    assert 79 < best_fit.allocated_at_100 < 82
    assert ours.allocated_at_130 > best_fit.allocated_at_130
