"""UAI classes: the templates of SSH login pods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from graphql_api.backends.resources import moorage_resource
from graphql_api.base.documents import Document
from graphql_api.base.names import DNS_LABEL, DNS_NAME
from graphql_api.catalog.instance_types import TOLERATION_SHAPE, decode_toleration
from graphql_api.definitions.kind import Definition, Kind
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, Shape, texts

DEFAULT_NAMESPACE = "user"
BROKER_NAMESPACE = "uas"
DEFAULT_PRIORITY_CLASS = "uai-priority"
SSH_PORT = 30123
TIMEOUTS = ("soft", "hard", "warning")

# SSH has one on the Service, and the other in the pod.
_SSH_PORTS = (22, SSH_PORT)
_SPEC: dict[str, Shape] = {
    **texts("comment", "image", "instanceType", "creationClass"),
    **texts("namespace", "priorityClassName", "serviceAccount"),
    **dict.fromkeys(("default", "publicIp", "replicas", "computeNetwork"), Leaf.ANY),
    **dict.fromkeys(("mountHome", "mountDatasets"), Leaf.ANY),
    "volumes": [Leaf.TEXT],
    "optPorts": [Leaf.ANY],
    "tolerations": [TOLERATION_SHAPE],
    "timeout": dict.fromkeys(TIMEOUTS, Leaf.ANY),
}


@dataclass(frozen=True)
class Timeout:
    """In seconds. One that is None never fires."""

    soft: int | None = None
    hard: int | None = None
    # How long before `hard`.
    warning: int | None = None


@dataclass(frozen=True, kw_only=True)
class UaiClass:
    """A text that is not set is empty."""

    comment: str = ""
    default: bool = False
    image: str
    instance_type: str = ""
    volumes: tuple[str, ...] = ()
    namespace: str = DEFAULT_NAMESPACE
    priority_class_name: str = DEFAULT_PRIORITY_CLASS
    public_ip: bool = False
    opt_ports: tuple[int, ...] = ()
    replicas: int = 1
    service_account: str = ""
    tolerations: tuple[Document, ...] = ()
    timeout: Timeout = field(default_factory=Timeout)
    compute_network: bool = True
    creation_class: str = ""
    mount_home: bool = False
    mount_datasets: bool = False

    @property
    def is_broker(self) -> bool:
        return bool(self.creation_class)


def default_class(classes: Iterable[Definition[UaiClass]]) -> str | None:
    """Where several claim it, as after kubectl or half-way through a change, the first by name."""
    return min((each.name for each in classes if each.value and each.value.default), default=None)


def _decode(manifest: Reader) -> UaiClass:
    spec = manifest.at("spec")
    network = spec.at("computeNetwork")
    decoded = UaiClass(
        comment=spec.at("comment").text(),
        default=spec.at("default").flag(),
        image=spec.at("image").required("name an image of the catalogue").name(DNS_NAME),
        instance_type=spec.at("instanceType").name(DNS_NAME),
        volumes=spec.at("volumes").distinct_names(DNS_NAME),
        namespace=spec.at("namespace").name(DNS_LABEL) or DEFAULT_NAMESPACE,
        priority_class_name=spec.at("priorityClassName").name(DNS_NAME) or DEFAULT_PRIORITY_CLASS,
        public_ip=spec.at("publicIp").flag(),
        opt_ports=_decode_ports(spec.at("optPorts")),
        replicas=spec.at("replicas").whole_number(least=1) or 1,
        service_account=spec.at("serviceAccount").name(DNS_NAME),
        tolerations=tuple(map(decode_toleration, spec.at("tolerations").items())),
        timeout=_decode_timeout(spec.at("timeout")),
        compute_network=network.flag() or not network.is_set,
        creation_class=spec.at("creationClass").name(DNS_NAME),
        mount_home=spec.at("mountHome").flag(),
        mount_datasets=spec.at("mountDatasets").flag(),
    )
    if decoded.is_broker:
        if decoded.creation_class == manifest.at("metadata", "name").value:
            raise spec.at("creationClass").error("is the class itself; name a class for users")
        if decoded.timeout != Timeout():
            raise spec.at("timeout").error("must be empty in a broker, which never times out")
        if decoded.default:
            raise spec.at("default").error("cannot be set in a broker; choose a class for users")
    if decoded.default and not decoded.public_ip:
        raise spec.at("publicIp").error(
            "must be true in the default class, whose users connect directly"
        )
    return decoded


def _decode_ports(listed: Reader) -> tuple[int, ...]:
    ports: dict[int, None] = {}
    for item in listed.items():
        port = item.required("give a port").whole_number(least=1, most=65535) or 0
        if port in _SSH_PORTS:
            raise item.error(f"{port} is taken by SSH, which is always open; leave it out")
        if port in ports:
            raise item.error(f"{port} is listed twice; keep one")
        ports[port] = None
    return tuple(ports)


def _decode_timeout(given: Reader) -> Timeout:
    timeout = Timeout(*(given.at(key).whole_number() for key in TIMEOUTS))
    if timeout.warning is not None:
        if timeout.hard is None:
            raise given.at("warning").error("needs a hard timeout to warn of")
        if timeout.warning > timeout.hard:
            raise given.at("warning").error(f"is above the hard timeout of {timeout.hard} seconds")
    return timeout


def _oddities(given: UaiClass) -> Iterator[str]:
    soft, hard = given.timeout.soft, given.timeout.hard
    if soft is not None and hard is not None and soft >= hard:
        yield "timeout.soft has no effect, since it is not below timeout.hard"
    if given.is_broker and not given.public_ip:
        yield "a broker without publicIp cannot be reached from outside the cluster"
    if given.is_broker and given.compute_network:
        yield "a broker has no use for the compute network; set computeNetwork to false"
    if given.is_broker and given.namespace != BROKER_NAMESPACE:
        yield f"a broker reaches private UAIs only from the namespace {BROKER_NAMESPACE}"
    if given.replicas > 1 and not given.is_broker:
        yield "replicas above 1 are of use only to a broker"


UAI_CLASSES = Kind(
    resource=moorage_resource("UAIClass", "uaiclasses"),
    noun="UAI class",
    role_prefix="uai",
    grants_key="uaiClasses",
    default_key="default",
    is_optional=True,
    spec=_SPEC,
    paths={key: ("spec", key) for key in _SPEC},
    decode=_decode,
    warnings=lambda value: list(_oddities(value)),
    comes_last=lambda value: value.is_broker,
)
