"""Keycloak on an embedded database. Stacks share its program files, and each has its own data."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphql_api.base.files import write_private
from graphql_api.devstack.local_realm import local_realm
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.processes import Program, answers, plain_environment, run
from graphql_api.devstack.site import Site, occupy
from graphql_api.devstack.toolchain import Toolchain
from graphql_api.install.realm import REALM

_NAME = "keycloak"
_MASTER_ADMIN = "admin"
_CLASS_ARCHIVE = "classes.jsa"

_JAVA_OPTIONS = (
    # A quick start matters more here than peak speed, so the optimising compiler gets only the
    # arithmetic. Without it there, making each realm's RSA keys takes seconds.
    "-XX:+UnlockDiagnosticVMOptions",
    f"-XX:CompilerDirectivesFile={Path(__file__).with_name('java_directives.json')}",
    # The rest would gather a profile for that compiler for ever.
    "-XX:TypeProfileLevel=0",
    *(
        f"-XX:-C1Profile{what}"
        for what in ("Branches", "Calls", "Checkcasts", "InlinedCalls", "VirtualCalls")
    ),
    "-XX:+UseSerialGC",
    "-Xlog:cds=off,aot=off",
    "-Xms256m",
    "-Xmx768m",
    # With less, Java stops for a full collection several times as it loads the classes.
    "-XX:MetaspaceSize=256m",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    # What Keycloak's start script would pass. That script cannot be used: it stays between us and
    # Java, which would then survive our being killed.
    "-Djava.util.concurrent.ForkJoinPool.common.threadFactory="
    "io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory",
    "-Djava.util.logging.manager=org.jboss.logmanager.LogManager",
    "-Dpicocli.disable.closures=true",
    "-Duser.language=en",
    "-Duser.country=US",
    "--enable-native-access=ALL-UNNAMED",
    *(
        f"--add-opens=java.base/java.{package}=ALL-UNNAMED"
        for package in ("lang", "security", "util", "util.concurrent")
    ),
)


class Keycloak:
    def __init__(self, site: Site, tools: Toolchain) -> None:
        state, ports = site.state, site.ports
        self._supervisor = site.supervisor
        self._tools = tools
        self._home = state.folder(_NAME)
        self._port = ports.choose(_NAME)
        self._url = f"http://{LOOPBACK}:{self._port}"
        self._master_password = state.secret("keycloak-master-admin")
        self._admin_password = state.secret("moorage-admin")
        self._client_secret = state.secret("moorage-client")

    @property
    def env(self) -> dict[str, str]:
        return {
            "MOORAGE_KEYCLOAK_URL": self._url,
            "MOORAGE_KEYCLOAK_REALM": REALM,
            "MOORAGE_KEYCLOAK_CLIENT_SECRET": self._client_secret,
            "MOORAGE_ADMIN_PASSWORD": self._admin_password,
            "KEYCLOAK_URL": self._url,
            "KEYCLOAK_REALM": REALM,
            "KEYCLOAK_ADMIN": _MASTER_ADMIN,
            "KEYCLOAK_ADMIN_PASSWORD": self._master_password,
        }

    async def start(self, *, record_classes: bool = False) -> None:
        self._link_program_files()
        self._offer_realm()
        archive_option = "ArchiveClassesAtExit" if record_classes else "SharedArchiveFile"
        command = [
            *_java(
                self._tools,
                self._home,
                [f"-XX:{archive_option}={self._tools.keycloak / _CLASS_ARCHIVE}"],
            ),
            "start",
            "--optimized",
            "--import-realm",
            "--cache=local",
            "--http-enabled=true",
            f"--http-host={LOOPBACK}",
            f"--http-port={self._port}",
            f"--hostname={self._url}",
        ]
        env = plain_environment() | {
            "KC_BOOTSTRAP_ADMIN_USERNAME": _MASTER_ADMIN,
            "KC_BOOTSTRAP_ADMIN_PASSWORD": self._master_password,
        }
        program = Program(_NAME, command, env, cwd=self._home)
        await self._supervisor.start(program, answers(f"{self._url}/realms/{REALM}"))

    def _link_program_files(self) -> None:
        """Keycloak expects its program and its data in one folder."""
        for name in ("conf", "lib", "providers", "themes"):
            (self._home / name).unlink(missing_ok=True)
            (self._home / name).symlink_to(self._tools.keycloak / name)

    def _offer_realm(self) -> None:
        """Keycloak imports this file unless the realm exists."""
        realm = local_realm(client_secret=self._client_secret, admin_password=self._admin_password)
        imports = self._home / "data" / "import"
        imports.mkdir(parents=True, exist_ok=True)
        write_private(imports / f"{REALM}-realm.json", json.dumps(realm, indent=2))


async def optimise(tools: Toolchain) -> None:
    """Do once what each start would repeat: build the server, and parse its classes."""
    build = [*_java(tools, tools.keycloak), "build", "--db=dev-file"]
    await run(Program("Keycloak's build", build), tools.keycloak / "build.log")
    with tempfile.TemporaryDirectory(dir=tools.keycloak) as scratch:
        async with occupy(Path(scratch)) as site:
            await Keycloak(site, tools).start(record_classes=True)


def _java(tools: Toolchain, home: Path, options: Sequence[str] = ()) -> list[str | Path]:
    return [
        tools.bin / "java",
        *_JAVA_OPTIONS,
        *options,
        f"-Dkc.home.dir={home}",
        f"-Djboss.server.config.dir={tools.keycloak / 'conf'}",
        "-cp",
        tools.keycloak / "lib" / "quarkus-run.jar",
        "io.quarkus.bootstrap.runner.QuarkusEntryPoint",
    ]
