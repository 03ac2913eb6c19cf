"""What one sandbox shows and allows, apart from how any system enforces it."""

from pathlib import Path

from msgspec import Struct, field

from orchestrata.config.settings import Limits

# Our own files in every sandbox live under this folder.
RUN_FOLDER = Path("/run/orchestrata")


class Mount(Struct, frozen=True):
    """A `layered` folder can be written to, but what is written vanishes with the sandbox."""

    source: Path
    target: Path
    writable: bool = False
    layered: bool = False


class Exposure(Struct, frozen=True):
    """Host paths shown read-only where they are, and the symlinks that lead to them."""

    paths: frozenset[Path] = frozenset()
    links: dict[Path, str] = field(default_factory=dict)

    def __or__(self, other: "Exposure") -> "Exposure":
        return Exposure(self.paths | other.paths, self.links | other.links)


class Profile(Struct, frozen=True, kw_only=True):
    """Beyond the system's programs, a sandbox holds only what is named here.

    `hidden` folders stay out of sight even if an exposed folder contains them. `ports` are bound
    on the sandbox's loopback and handed out. The disk limit covers the writable mounts.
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
    limits: Limits = Limits()
    host_path: str | None = None
    keep_root: bool = False
