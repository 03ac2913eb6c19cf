"""A profile on a system with no mounts: each thing is used where it really lies."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrata.config.system import RUN_FOLDER
from orchestrata.domain.errors import Blocked
from orchestrata.sandbox.exposure import own_python, within
from orchestrata.sandbox.profile import PROGRAMS, TOOL_CACHES, Mount, Profile
from orchestrata.sandbox.seatbelt import Rights


class Relocation:
    """`folder` is this sandbox's alone. `ports` gives the real port for each of the profile's."""

    def __init__(self, profile: Profile, folder: Path, ports: Mapping[int, int]) -> None:
        self.temporary = folder / "tmp"
        self._profile = profile
        self._folder = folder
        self._ports = ports
        self._exposed = own_python() | profile.exposed
        self._inner = [mount for mount in profile.mounts if self._is_inner(mount)]
        outer = {m.target: m.source for m in profile.mounts if m not in self._inner}
        self._moves = {profile.home: folder / "home", RUN_FOLDER: folder / "run", **outer}
        fixed = (folder, *self._exposed.paths, *self._exposed.links, *outer.values())
        self._places = {path: path for path in fixed} | self._moves
        longest_first = sorted(map(str, self._places), key=len, reverse=True)
        self._paths = re.compile(
            rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])"
        )

    def path(self, path: Path) -> Path:
        outer = next((each for each in (path, *path.parents) if each in self._places), None)
        return self._places[outer] / path.relative_to(outer) if outer else path

    def text(self, text: str) -> str:
        for ours, real in self._ports.items():
            text = re.sub(rf"(127\.0\.0\.1:|proxyPort=){ours}\b", rf"\g<1>{real}", text)
        return self._paths.sub(lambda found: str(self._places[Path(found[0])]), text)

    @contextlib.contextmanager
    def laid_out(self) -> Iterator[Rights]:
        """Links stand in for the inner mounts, until the block ends."""
        profile, home = self._profile, self._moves[self._profile.home]
        for each in (self.temporary, home):
            each.mkdir(exist_ok=True)
        files = {self._real(path): data for path, data in profile.whole_files.items()}
        # Outside our own folders, the file that ours would have covered is shut instead.
        masked = [path for path in files if not within(path, (home, self._folder))]
        with contextlib.ExitStack() as undo:
            for path in files.keys() - masked:
                data = files[path]
                is_text = path.suffix != ".pyc"
                _clear(path).write_bytes(self.text(data.decode()).encode() if is_text else data)
                path.chmod(0o755 if path.parent == self.path(PROGRAMS) else 0o644)
            for mount in self._inner:
                undo.callback(_clear, place := self.path(mount.target))
                _link(mount, _clear(place))
            self._link_tools(home)
            writable = [mount.source for mount in profile.mounts if mount.writable]
            yield Rights(
                shown=tuple(sorted(self._exposed.paths)),
                hidden=profile.hidden,
                readable=(self._folder, *(mount.source for mount in profile.mounts)),
                writable=(self.temporary, home, *writable),
                frozen=tuple(files),
                masked=tuple(masked),
                links=tuple(self._exposed.links),
                ports=(*self._ports.values(), *profile.forwarded),
            )

    def _real(self, path: Path) -> Path:
        for mount in self._inner:
            if mount.target in path.parents:
                return mount.source / path.relative_to(mount.target)
        return self.path(path)

    def _is_inner(self, mount: Mount) -> bool:
        """A layer, or a file shown in the workspace: it is looked for by a relative path."""
        cwd = self._profile.cwd
        has_workspace = any(other.target == cwd for other in self._profile.mounts)
        return mount.layered or (has_workspace and cwd in mount.target.parents)

    def _link_tools(self, home: Path) -> None:
        """Version managers look for their installs under the home folder."""
        for path in sorted(self._exposed.paths):
            if within(path.parent, [self._profile.home]):
                link = home / path.relative_to(self._profile.home)
                if link.resolve() == link and not link.exists():
                    _clear(link).symlink_to(path)


def _link(mount: Mount, place: Path) -> None:
    """A layer's entries are read-only, and only new ones can be written."""
    if not mount.layered:
        place.symlink_to(mount.source)
        return
    place.mkdir()
    for entry in mount.source.iterdir():
        if entry.name not in TOOL_CACHES:
            (place / entry.name).symlink_to(os.readlink(entry) if entry.is_symlink() else entry)


def _clear(path: Path) -> Path:
    """Make room at a path, in a folder where an agent may have left links."""
    if path.parent.resolve() != path.parent:
        raise Blocked(f"The sandbox needs {path}, but a symlink is in the way.", "Delete it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path
