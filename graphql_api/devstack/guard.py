"""What the chart gives the guard in a real cluster: a port, a certificate and its manifests."""

from contextlib import aclosing
from pathlib import Path

from graphql_api.backends.kube import Kube
from graphql_api.devstack import cluster_setup
from graphql_api.devstack.pki import ensure_pki
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.site import Site
from graphql_api.install.cluster import guard_manifests


class LocalGuard:
    def __init__(self, site: Site, admin_kubeconfig: Path) -> None:
        self._admin_kubeconfig = admin_kubeconfig
        # Not the control plane's key, which would also open etcd.
        pki = ensure_pki(site.state.folder("guard"))
        port = site.ports.choose("guard")
        self.url = f"https://{LOOPBACK}:{port}"
        self.manifests = guard_manifests(self.url, pki.certificate.read_bytes())
        self.env = {
            "MOORAGE_GUARD_PORT": str(port),
            "MOORAGE_GUARD_CERTIFICATE": str(pki.certificate),
            "MOORAGE_GUARD_KEY": str(pki.key),
        }

    async def install(self) -> None:
        async with aclosing(await Kube.connect(self._admin_kubeconfig, timeout=60)) as kube:
            await cluster_setup.apply(kube, self.manifests)
