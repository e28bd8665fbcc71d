"""Run the simulated nodes, volume provisioner and load balancer until SIGTERM or Ctrl-C."""

import argparse
import asyncio
import contextlib
import logging
import signal
from pathlib import Path

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import NODES, PODS
from graphql_api.devstack.pki import ensure_pki
from graphql_api.devstack.simulator.kubelet import Kubelet
from graphql_api.devstack.simulator.load_balancer import LoadBalancer
from graphql_api.devstack.simulator.logs import LogServer
from graphql_api.devstack.simulator.manifests import SIMULATED_LABEL
from graphql_api.devstack.simulator.nodes import NodeReporter
from graphql_api.devstack.simulator.provisioner import Provisioner
from graphql_api.devstack.simulator.records import Records
from graphql_api.devstack.simulator.runtime import Runtime


async def simulate(kube: Kube, state: Path, *, ssh: bool) -> None:
    nodes = Mirror(kube, NODES, dict, selectors={"labelSelector": f"{SIMULATED_LABEL}=true"})
    pods = Mirror(kube, PODS, dict, selectors={"fieldSelector": "spec.nodeName!="})
    records = Records(state / "pods")
    logs = LogServer(nodes, pods, records)
    async with (
        contextlib.aclosing(Runtime(runs_logins=ssh)) as runtime,
        logs.listening(ensure_pki(state)) as port,
        asyncio.TaskGroup() as tasks,
    ):
        tasks.create_task(NodeReporter(kube, nodes, port).run())
        tasks.create_task(Kubelet(kube, nodes, pods, records, runtime).run())
        tasks.create_task(LoadBalancer(kube, pods).run())
        tasks.create_task(Provisioner(kube).run())
        tasks.create_task(nodes.run())
        tasks.create_task(pods.run())


async def simulate_until_signalled(kubeconfig: Path, state: Path, *, ssh: bool) -> None:
    kube = await Kube.connect(kubeconfig)
    simulation = asyncio.create_task(simulate(kube, state, ssh=ssh))
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, simulation.cancel)
    async with contextlib.aclosing(kube):
        with contextlib.suppress(asyncio.CancelledError):
            await simulation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", type=Path, required=True, help="an administrator's")
    parser.add_argument("--state", type=Path, required=True, help="a folder of its own")
    parser.add_argument("--ssh", action="store_true", help="really run the login image")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(simulate_until_signalled(arguments.kubeconfig, arguments.state, ssh=arguments.ssh))


if __name__ == "__main__":
    main()
