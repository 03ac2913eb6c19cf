"""A profile, as bubblewrap's arguments. It needs bubblewrap 0.8, and uses overlays from 0.11."""

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from orchestrata.domain.errors import Blocked
from orchestrata.sandbox import seccomp
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, own_python, within
from orchestrata.sandbox.profile import PROGRAMS, TOOL_CACHES, Mount, Profile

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

# Bubblewrap takes 9,000 arguments in all.
_MAX_BINDS = 2_000

_Step = tuple[Path, tuple[str, ...]]
_overlays: dict[tuple[int, int], bool] = {}


def arguments(program: str, profile: Profile, share: Callable[[bytes], int]) -> list[str]:
    """`share` turns data into a descriptor that bubblewrap will inherit."""
    user, group = os.getuid(), os.getgid()
    if user == 0 and not profile.keep_root:
        user = group = _ORDINARY_USER
    sources = {str(mount.target): mount.source for mount in profile.mounts}
    exposed = [step for step in _exposed(profile) if not _is_there(step, sources)]
    steps = [*_system(), *_scratch(profile), *exposed]
    for mount in profile.mounts:
        steps += _layer(program, mount, profile) if mount.layered else [_bind(mount)]
    places = [*(mount.target for mount in profile.mounts), *(path for path, _ in exposed)]
    mounted = [*places, profile.home, *SYSTEM_FOLDERS]
    for path, data in (_own_files(profile.home, user, group) | profile.whole_files).items():
        # A copy costs less than a mount, and will do on the root, which ends up read-only.
        option = "--ro-bind-data" if within(path, mounted) else "--file"
        mode = "0555" if path.parent == PROGRAMS else "0444"
        steps.append((path, ("--perms", mode, option, str(share(data)), str(path))))
    steps.sort(key=lambda step: len(step[0].parts))
    for target in [*places, *profile.files]:
        _refuse_symlinks(target, sources)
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


def _layer(program: str, mount: Mount, profile: Profile) -> list[_Step]:
    """Without overlays, the folder's entries are read-only, and only new ones can be written."""
    if _can_overlay(program, mount.source):
        overlay = ("--overlay-src", str(mount.source), "--tmp-overlay", str(mount.target))
        return [(mount.target, overlay)]
    entries = [each for each in mount.source.iterdir() if each.name not in TOOL_CACHES]
    # What `setup` left in the home folder holds the empty places where tools were shown.
    entries = [each for each in entries if mount.target / each.name not in profile.exposed.paths]
    if len(entries) > _MAX_BINDS:
        return [_bind(mount)]
    steps = [_tmpfs(mount.target, profile.limits.scratch)]
    for entry in entries:
        target = mount.target / entry.name
        steps.append(
            _link(target, os.readlink(entry)) if entry.is_symlink() else _bind(Mount(entry, target))
        )
    return steps


def _can_overlay(program: str, source: Path) -> bool:
    """That depends on bubblewrap, the kernel and the file system, so it is tried once for each."""
    key = (os.stat(program).st_ino, source.stat().st_dev)
    if key not in _overlays:
        layer = ("--overlay-src", str(source), "--tmp-overlay", "/tmp")
        trial = [program, "--unshare-user", "--ro-bind", "/", "/", *layer, "true"]
        _overlays[key] = subprocess.run(trial, env={}, capture_output=True).returncode == 0
    return _overlays[key]


def _link(path: Path, target: str) -> _Step:
    return path, ("--symlink", target, str(path))


def _tmpfs(path: Path, size: int) -> _Step:
    return path, ("--size", str(size), "--tmpfs", str(path))


@functools.cache
def _system() -> tuple[_Step, ...]:
    steps: list[_Step] = [(Path("/proc"), ("--proc", "/proc")), (Path("/dev"), ("--dev", "/dev"))]
    for folder in SYSTEM_FOLDERS:
        if folder.is_symlink():
            steps.append(_link(folder, os.readlink(folder)))
        elif folder.is_dir():
            steps.append(_bind(Mount(folder, folder)))
    entries = [path for pattern in _ETC for path in Path("/etc").glob(pattern) if path.exists()]
    return (*steps, *((path, ("--ro-bind-try", str(path), str(path))) for path in entries))


def _scratch(profile: Profile) -> list[_Step]:
    folders = {Path("/tmp"), Path("/dev/shm"), profile.home}
    folders -= {mount.target for mount in profile.mounts}
    return [_tmpfs(folder, profile.limits.scratch) for folder in sorted(folders)]


def _exposed(profile: Profile) -> list[_Step]:
    exposed = own_python() | profile.exposed
    system = [path for path, _ in _system()]
    shown: list[Path] = []
    for path in sorted(exposed.paths, key=str):
        if not within(path, (*shown, *system, *profile.hidden)):
            shown.append(path)
    steps: list[_Step] = [(path, ("--ro-bind-try", str(path), str(path))) for path in shown]
    steps += [
        _link(link, target)
        for link, target in exposed.links.items()
        if not within(link, (*shown, *system)) and not within(profile.home, [link])
    ]
    visible = [*shown, *SYSTEM_FOLDERS]
    hidden = [path for path in profile.hidden if within(path, visible) and path.is_dir()]
    return [*steps, *(_tmpfs(path, 4096) for path in hidden)]


def _own_files(home: Path, user: int, group: int) -> dict[Path, bytes]:
    return {
        Path("/etc/passwd"): os.fsencode(f"agent:x:{user}:{group}::{home}:/bin/bash\n"),
        Path("/etc/group"): f"agent:x:{group}:\n".encode(),
        Path("/etc/hosts"): b"127.0.0.1 localhost sandbox\n::1 localhost\n",
    }


def _on_host(target: Path, sources: dict[str, Path]) -> list[Path]:
    """The host's paths that lead to a target inside a mount, down to the target itself."""
    parts = str(target).split("/")
    for depth in range(len(parts) - 1, 1, -1):
        if source := sources.get("/".join(parts[:depth])):
            return [source.joinpath(*parts[depth : end + 1]) for end in range(depth, len(parts))]
    return []


def _refuse_symlinks(target: Path, sources: dict[str, Path], *, last: bool = True) -> None:
    """Before 0.12, bubblewrap follows a link at a mount point while the host is still in reach."""
    for path in _on_host(target, sources)[: None if last else -1]:
        if os.path.islink(path):
            raise Blocked(
                f"The sandbox needs to mount {target}, but a symlink is in the way.",
                f"Delete {path}.",
            )


def _is_there(step: _Step, sources: dict[str, Path]) -> bool:
    """Whether this makes a symlink in a folder that lasts, where an earlier run already made it."""
    target, (option, *_) = step
    if option != "--symlink":
        return False
    _refuse_symlinks(target, sources, last=False)
    return any(map(os.path.lexists, _on_host(target, sources)[-1:]))
