"""A profile, as bubblewrap's arguments. Nothing here needs more than bubblewrap 0.8."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

from orchestrata.domain.errors import Blocked
from orchestrata.sandbox import seccomp
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, Finder, within
from orchestrata.sandbox.profile import RUN_FOLDER, Exposure, Mount, Profile

PYTHON = os.path.realpath(sys.executable)
LAUNCHER = RUN_FOLDER / "launcher.py"

_ORDINARY_USER = 1000
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent"),
    *("--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"),
)
_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "ssl/certs", "ssl/openssl.cnf"),
    *("pki/ca-trust", "pki/tls/certs", "crypto-policies", "ca-certificates/extracted"),
    *("java-*", "fonts", "mime.types", "protocols", "services"),
)

_Step = tuple[Path, tuple[str, ...]]


def arguments(profile: Profile, share: Callable[[bytes], int]) -> list[str]:
    """`share` turns data into a descriptor that bubblewrap will inherit."""
    user, group = os.getuid(), os.getgid()
    if user == 0 and not profile.keep_root:
        user = group = _ORDINARY_USER
    steps = [*_system(), *_scratch(profile), *_exposed(profile)]
    steps += [_bind(mount) for mount in profile.mounts]
    sources = {mount.target: mount.source for mount in profile.mounts}
    for path, data in (_own_files(profile.home, user, group) | profile.files).items():
        # A copy costs less than a mount, and will do on the root, which ends up read-only.
        option = "--ro-bind-data" if within(path, [*sources, profile.home]) else "--file"
        steps.append((path, ("--perms", "0444", option, str(share(data)), str(path))))
    steps.sort(key=lambda step: len(step[0].parts))
    for target, step in steps:
        _clear_the_way(target, sources, is_link=step[0] == "--symlink")
    return [
        *_ISOLATION,
        *("--uid", str(user), "--gid", str(group)),
        *("--seccomp", str(share(seccomp.program()))),
        *(argument for _, step in steps for argument in step),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(profile.cwd)),
    ]


def _bind(mount: Mount) -> _Step:
    option = "--bind" if mount.writable else "--ro-bind"
    return mount.target, (option, str(mount.source), str(mount.target))


def _tmpfs(path: Path, size: int) -> _Step:
    return path, ("--size", str(size), "--tmpfs", str(path))


@functools.cache
def _system() -> tuple[_Step, ...]:
    steps: list[_Step] = [(Path("/proc"), ("--proc", "/proc")), (Path("/dev"), ("--dev", "/dev"))]
    for folder in SYSTEM_FOLDERS:
        if folder.is_symlink():
            steps.append((folder, ("--symlink", os.readlink(folder), str(folder))))
        elif folder.is_dir():
            steps.append(_bind(Mount(folder, folder)))
    entries = [path for pattern in _ETC for path in Path("/etc").glob(pattern) if path.exists()]
    return (*steps, *((path, ("--ro-bind-try", str(path), str(path))) for path in entries))


def _scratch(profile: Profile) -> list[_Step]:
    size = min(profile.limits.memory, profile.limits.disk)
    folders = {Path("/tmp"), Path("/dev/shm"), profile.home}
    folders -= {mount.target for mount in profile.mounts}
    return [_tmpfs(folder, size) for folder in sorted(folders)]


@functools.cache
def _own_python() -> Exposure:
    finder = Finder([Path.home()])
    finder.program(Path(PYTHON))
    finder.exactly(Path(os.__file__).parent)
    return finder.exposure()


def _exposed(profile: Profile) -> list[_Step]:
    exposed = _own_python() | profile.exposed
    shown: list[Path] = []
    for path in sorted(exposed.paths, key=str):
        if not within(path, shown) and not within(path, profile.hidden):
            shown.append(path)
    steps: list[_Step] = [(path, ("--ro-bind-try", str(path), str(path))) for path in shown]
    steps += [
        (link, ("--symlink", target, str(link)))
        for link, target in exposed.links.items()
        if not within(link, shown) and not within(profile.home, [link])
    ]
    visible = [*shown, *SYSTEM_FOLDERS]
    hidden = [path for path in profile.hidden if within(path, visible) and path.is_dir()]
    return [*steps, *(_tmpfs(path, 4096) for path in hidden)]


def _own_files(home: Path, user: int, group: int) -> dict[Path, bytes]:
    return {
        LAUNCHER: _launcher(),
        Path("/etc/passwd"): os.fsencode(f"agent:x:{user}:{group}::{home}:/bin/bash\n"),
        Path("/etc/group"): f"agent:x:{group}:\n".encode(),
        Path("/etc/hosts"): b"127.0.0.1 localhost sandbox\n::1 localhost\n",
    }


@functools.cache
def _launcher() -> bytes:
    return Path(__file__).with_name("launcher.py").read_bytes()


def _clear_the_way(target: Path, sources: dict[Path, Path], *, is_link: bool) -> None:
    """Deal with what an earlier run left where a mount point must go.

    Before 0.12, bubblewrap follows a symlink there while the host's files are still in reach.
    """
    outer = next((folder for folder in target.parents if folder in sources), None)
    if outer is None:
        return
    path = sources[outer]
    for part in target.relative_to(outer).parts:
        path = path / part
        if os.path.islink(path):
            if is_link and outer / path.relative_to(sources[outer]) == target:
                path.unlink()
                return
            raise Blocked(
                f"The sandbox needs to mount {target}, but a symlink is in the way.",
                f"Delete {path}.",
            )
