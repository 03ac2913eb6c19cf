"""What a project has installed: in its own ignored folders, and in the user's package caches."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from orchestrata.sandbox.exposure import within
from orchestrata.sandbox.profile import Mount

# For each kind of manifest, the caches that its tool builds from. Each is a folder of the home
# folder, with the variables that can move it and the rest of the path after each.
_CACHES: dict[tuple[str, ...], dict[str, dict[str, str]]] = {
    ("Cargo.toml",): {
        ".cargo/registry": {"CARGO_HOME": "registry"},
        ".cargo/git": {"CARGO_HOME": "git"},
    },
    ("go.mod",): {"go/pkg/mod": {"GOMODCACHE": "", "GOPATH": "pkg/mod"}},
    ("pom.xml",): {".m2/repository": {}, ".m2/wrapper": {}},
    ("build.gradle", "build.gradle.kts"): {
        ".gradle/caches/modules-2": {"GRADLE_USER_HOME": "caches/modules-2"},
        ".gradle/wrapper": {"GRADLE_USER_HOME": "wrapper"},
    },
    ("package.json",): {".cache/node/corepack": {"COREPACK_HOME": ""}},
    ("pyproject.toml", "setup.py", "requirements.txt"): {},
}
MANIFESTS = tuple(name for names in _CACHES for name in names)
CACHE_VARIABLES = tuple(
    {v for kinds in _CACHES.values() for moved in kinds.values() for v in moved}
)
_NAMES = (".venv", "venv", "node_modules")


def project_installs(checkout: Path, manifests: Iterable[str], path: str) -> list[Mount]:
    """The virtual environments and `node_modules` beside each manifest, and those on `PATH`."""
    active = [Path(each).parent for each in path.split(":")]
    folders = [checkout, *((checkout / manifest).parent for manifest in manifests)]
    candidates = [
        *(each for each in active if within(each.parent, [checkout])),
        *(folder / name for folder in dict.fromkeys(folders) for name in _NAMES),
    ]
    return [
        Mount(each.resolve(), each, layered=True)
        for each in dict.fromkeys(candidates)
        if is_venv(each) or (os.path.isdir(each) and each.resolve().name == "node_modules")
    ]


def package_caches(
    manifests: Iterable[str], env: Mapping[str, str], user_home: Path, home: Path
) -> list[Mount]:
    """The caches that this project's tools need offline, where they look in a fresh `home`."""
    present = set(map(os.path.basename, manifests))
    mounts = []
    for names, caches in _CACHES.items():
        for usual, movers in caches.items() if present.intersection(names) else ():
            moved = (Path(env[v].split(":")[0], rest) for v, rest in movers.items() if env.get(v))
            if os.path.isdir(source := next(moved, user_home / usual)):
                mounts.append(Mount(source, home / usual, layered=True))
    return mounts


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")
