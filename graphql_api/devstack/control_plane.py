"""Real etcd, API server, scheduler and controllers, and the simulator that plays their nodes."""

import base64
import json
import signal
import ssl
from contextlib import aclosing
from pathlib import Path

from graphql_api.backends.kube import Kube
from graphql_api.base.files import write_private
from graphql_api.devstack import cluster_setup
from graphql_api.devstack.pki import ensure_pki
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.processes import Probe, Program, answers, python_module
from graphql_api.devstack.site import Site
from graphql_api.devstack.toolchain import Toolchain

_SERVICE_ADDRESSES = "127.96.0.0/16"
# Alpha in 1.34. It lets claims take shares of one GPU's memory.
_SHARED_DEVICES = "DRAConsumableCapacity=true"

# The scheduler and the controllers have no peers, serve nothing, and need no throttling.
_CLIENT_FLAGS = (
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
    f"--feature-gates=WatchListClient=false,{_SHARED_DEVICES}",
)


class ControlPlane:
    def __init__(self, site: Site, tools: Toolchain, *, ssh: bool = False) -> None:
        state, ports = site.state, site.ports
        self._supervisor = site.supervisor
        self._tools = tools
        self._ssh = ssh
        self._folder = state.folder("kubernetes")
        self._simulator_state = state.folder("simulator")
        self._pki = ensure_pki(self._folder)
        self._admin_token = state.secret("kubernetes-admin")
        self._port = ports.choose("apiserver")
        self._url = f"https://{LOOPBACK}:{self._port}"
        self._etcd_url = f"https://{LOOPBACK}:{ports.choose('etcd')}"
        self._etcd_peer_url = f"https://{LOOPBACK}:{ports.choose('etcd-peer')}"
        self._token_file = self._folder / "tokens.csv"
        self._moorage_kubeconfig = self._folder / "moorage.kubeconfig"
        self._admin_kubeconfig = self._folder / "admin.kubeconfig"

    @property
    def env(self) -> dict[str, str]:
        return {
            "MOORAGE_KUBECONFIG": str(self._moorage_kubeconfig),
            "KUBECONFIG": str(self._admin_kubeconfig),
        }

    async def start(self) -> None:
        write_private(self._token_file, f"{self._admin_token},admin,admin,system:masters\n")
        self._write_kubeconfig(self._admin_kubeconfig, "admin", self._admin_token)
        await self._supervisor.start(self._etcd())
        await self._supervisor.start(self._apiserver(), self._apiserver_probe())
        async with aclosing(await Kube.connect(self._admin_kubeconfig, timeout=60)) as kube:
            await self._install(kube)
            await self._supervisor.start(self._scheduler())
            await self._supervisor.start(
                self._controller_manager(), lambda: cluster_setup.accepts_pods(kube)
            )
            await self._supervisor.start(
                self._simulator(), lambda: cluster_setup.offers_storage(kube)
            )

    async def _install(self, kube: Kube) -> None:
        await cluster_setup.apply_manifests(kube)
        token = await cluster_setup.service_account_token(kube)
        self._write_kubeconfig(self._moorage_kubeconfig, "moorage", token)
        await self._supervisor.wait_until(
            "apiserver", lambda: cluster_setup.definitions_established(kube)
        )

    def _etcd(self) -> Program:
        # Mutual TLS keeps the machine's other users from going round RBAC.
        tls = [
            f"--{prefix}{flag}"
            for prefix in ("", "peer-")
            for flag in (
                "client-cert-auth",
                f"cert-file={self._pki.certificate}",
                f"key-file={self._pki.key}",
                f"trusted-ca-file={self._pki.certificate}",
            )
        ]
        flags = [
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={self._etcd_peer_url}",
            f"--initial-advertise-peer-urls={self._etcd_peer_url}",
            f"--initial-cluster=default={self._etcd_peer_url}",
            "--enable-grpc-gateway=false",
            "--logger=zap",
        ]
        return Program("etcd", [self._tools.bin / "etcd", *flags, *tls])

    def _apiserver(self) -> Program:
        return self._component(
            "apiserver",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self._pki.certificate}",
            f"--tls-private-key-file={self._pki.key}",
            f"--etcd-servers={self._etcd_url}",
            f"--etcd-cafile={self._pki.certificate}",
            f"--etcd-certfile={self._pki.certificate}",
            f"--etcd-keyfile={self._pki.key}",
            "--authorization-mode=RBAC",
            f"--token-auth-file={self._token_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._pki.token_signing_key}",
            f"--service-account-signing-key-file={self._pki.token_signing_key}",
            f"--service-cluster-ip-range={_SERVICE_ADDRESSES}",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged=true",
            # Endpoints may not hold a loopback address, so the API server cannot list its own.
            "--endpoint-reconciler-type=none",
            # Streamed lists need a newer etcd than conda-forge has.
            f"--feature-gates=WatchList=false,{_SHARED_DEVICES}",
        )

    def _scheduler(self) -> Program:
        return self._component(
            "scheduler", f"--kubeconfig={self._admin_kubeconfig}", *_CLIENT_FLAGS
        )

    def _controller_manager(self) -> Program:
        return self._component(
            "controller-manager",
            f"--kubeconfig={self._admin_kubeconfig}",
            *_CLIENT_FLAGS,
            f"--root-ca-file={self._pki.certificate}",
            f"--service-account-private-key-file={self._pki.token_signing_key}",
            # The guard tells the controllers apart by their names.
            "--use-service-account-credentials",
            f"--flex-volume-plugin-dir={self._folder / 'volume-plugins'}",
            "--node-monitor-grace-period=20s",
            "--node-monitor-period=2s",
            # A claim that loses a race in this controller waits for its next full round.
            "--pvclaimbinder-sync-period=300ms",
        )

    def _simulator(self) -> Program:
        return python_module(
            "simulator",
            "graphql_api.devstack.simulator",
            f"--kubeconfig={self._admin_kubeconfig}",
            f"--state={self._simulator_state}",
            *(["--ssh"] if self._ssh else []),
        )

    def _component(self, name: str, *flags: str) -> Program:
        # These keep nothing outside etcd, and asked politely the API server waits for every watch.
        command: list[str | Path] = [self._tools.bin / f"kube-{name}", *flags]
        return Program(name, command, stop_signal=signal.SIGKILL)

    def _apiserver_probe(self) -> Probe:
        trust = ssl.create_default_context(cafile=self._pki.certificate)
        headers = {"Authorization": f"Bearer {self._admin_token}"}
        return answers(f"{self._url}/readyz", trust=trust, headers=headers)

    def _write_kubeconfig(self, path: Path, user: str, token: str) -> None:
        cluster = {
            "server": self._url,
            "certificate-authority-data": base64.b64encode(
                self._pki.certificate.read_bytes()
            ).decode(),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "moorage-local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": user, "context": {"cluster": "moorage-local", "user": user}}],
            "current-context": user,
        }
        write_private(path, json.dumps(kubeconfig, indent=2))
