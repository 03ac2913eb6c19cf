"""What one sandbox shows and allows, apart from how any system enforces it."""

import functools
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from msgspec import Struct, field

from orchestrata.config import system
from orchestrata.config.settings import Limits
from orchestrata.config.system import RUN_FOLDER

LAUNCHER = RUN_FOLDER / "launcher.pyc"
_LAUNCHER_SOURCE = Path(__file__).with_name("launcher.py")
# A profile's files in this folder are executable.
PROGRAMS = RUN_FOLDER / "bin"
PYTHON = os.path.realpath(sys.executable)
# Where JavaScript's tools write inside `node_modules`.
TOOL_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
# Seatbelt has no namespaces: a sandbox there shares the machine's paths and its loopback.
HAS_NAMESPACES = system.SANDBOX == system.BUBBLEWRAP
_PYC_HEADER_BYTES = 16


class Mount(Struct, frozen=True):
    """A `layered` folder can be written to, but what is written vanishes with the sandbox."""

    source: Path
    target: Path
    writable: bool = False
    layered: bool = False

    @property
    def seen(self) -> Path:
        """Where to tell a program that it is. A profile's own text is adjusted without this."""
        return self.target if HAS_NAMESPACES else self.source


class Exposure(Struct, frozen=True):
    """Host paths shown read-only where they are, and the symlinks that lead to them."""

    paths: frozenset[Path] = frozenset()
    links: dict[Path, str] = field(default_factory=dict)

    def __or__(self, other: "Exposure") -> "Exposure":
        return Exposure(self.paths | other.paths, self.links | other.links)


class Profile(Struct, frozen=True, kw_only=True):
    """Beyond the system's programs, a sandbox holds only what is named here.

    `hidden` folders stay out of sight even if an exposed folder contains them. `ports` are bound
    on the sandbox's loopback and handed out. `forwarded` ports are to lead to the same port of the
    machine. The disk limit covers the writable mounts.
    `host_path` is the user's `PATH`, where the sandbox program itself is found. Harnesses
    behave differently as root, so root becomes an ordinary user inside unless `keep_root` is set.
    """

    cwd: Path
    home: Path
    env: dict[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()
    exposed: Exposure = field(default_factory=Exposure)
    hidden: tuple[Path, ...] = ()
    files: dict[Path, bytes] = field(default_factory=dict)
    ports: tuple[int, ...] = ()
    forwarded: tuple[int, ...] = ()
    limits: Limits = Limits()
    host_path: str | None = None
    keep_root: bool = False

    @property
    def whole_env(self) -> dict[str, str]:
        return {"LANG": "C.UTF-8", "PATH": "/usr/bin:/bin", **self.env, "HOME": str(self.home)}

    @property
    def whole_files(self) -> dict[Path, bytes]:
        return {LAUNCHER: bytecode_of(_LAUNCHER_SOURCE), **self.files}


@functools.cache
def bytecode_of(source: Path) -> bytes:
    """A `.pyc` file that needs no source beside it, so that no sandbox has to compile it."""
    code = SourceFileLoader(source.stem, str(source)).get_code(source.stem)
    return MAGIC_NUMBER + bytes(_PYC_HEADER_BYTES - len(MAGIC_NUMBER)) + marshal.dumps(code)
