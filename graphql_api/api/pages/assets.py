"""The third-party files of the playground and the overview: pinned npm packages, cached."""

import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from graphql_api.backends.downloads import cache_dir, download, exclusively


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    sha256: str
    members: tuple[str, ...]

    @property
    def release(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def files(self) -> dict[str, str]:
        """Each member to unpack, by its path in the cache. The licence goes with the code."""
        return {
            f"{self.release}/{PurePosixPath(member).name}": f"package/{member}"
            for member in (*self.members, "LICENSE")
        }


# In the order in which a page must load them.
PACKAGES = (
    Package(
        "react",
        "18.2.0",
        "a151f7caec911760e42b7a6f6f1dfcaba141fd11ff49e2af901a2eee0366297c",
        ("umd/react.production.min.js",),
    ),
    Package(
        "react-dom",
        "18.2.0",
        "20a71e86b691f860c781f3732a85c7b3c63c4d3d9a803dca9dfe6ed0eb30e2ef",
        ("umd/react-dom.production.min.js",),
    ),
    Package(
        "graphiql",
        "3.8.3",
        "1cadb1c2ca0dc51ea71fb4bb2680e6185e83fe400c9a62ca5fb9dfb922472bbd",
        ("graphiql.min.js", "graphiql.min.css"),
    ),
    Package(
        "oidc-client-ts",
        "3.5.0",
        "bf193a86a99528ab36b032ea6bb5a0a372edec086fbd869e7cfad2db8a74d566",
        ("dist/browser/oidc-client-ts.min.js",),
    ),
)


def asset_files(packages: Iterable[Package]) -> dict[str, Path]:
    """Where each file is once fetched, by a name that includes its version."""
    return {name: _folder() / name for package in packages for name in package.files}


def ensure_assets() -> None:
    """Fetch what is missing. With everything in the cache, no network is needed."""
    for package in PACKAGES:
        if not all((_folder() / name).is_file() for name in package.files):
            url = f"https://registry.npmjs.org/{package.name}/-/{package.release}.tgz"
            _unpack(package, download(url, package.sha256, _folder() / f"{package.release}.tgz"))


def _unpack(package: Package, tarball: Path) -> None:
    with exclusively(_folder() / package.release), tarfile.open(tarball) as archive:
        for name, member in package.files.items():
            content = archive.extractfile(member)
            assert content is not None, f"{member} is not a file"
            target = _folder() / name
            target.parent.mkdir(exist_ok=True)
            draft = target.with_name(f"{target.name}.part")
            draft.write_bytes(content.read())
            draft.replace(target)


def _folder() -> Path:
    return cache_dir() / "playground"
