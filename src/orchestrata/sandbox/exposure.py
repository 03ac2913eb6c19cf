"""Working out which host paths a program needs, without showing the folders around them."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from orchestrata.sandbox.profile import PYTHON, Exposure

# Shown whole in every sandbox, where they exist.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
SYSTEM_FOLDERS = tuple(map(Path, _SYSTEM))

_PREFIX_PARTS = (
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "conf",
    "boot",
    "opt",
    "Cellar",
)
# A folder with one of these is one whole install: a virtual environment, Codex or Go.
_INSTALL_MARKERS = ("pyvenv.cfg", "codex-package.json", "pkg/tool")
# Beside `lib`, each of these marks a prefix: of an interpreter or JDK, Maven, Gradle or Rust.
_PREFIX_MARKERS = ("include", "boot", "init.d", "lib/rustlib")
_SHARED_IN_HOME = (".local", ".local/share", ".config", ".cache", ".cargo", ".claude", ".codex")
_VENV_HOME = re.compile(r"^home *= *(/.*?) *$", re.MULTILINE)
_MAX_LINKS = 40


def within(path: Path | str, folders: Iterable[Path | str]) -> bool:
    """Whether the path is one of the folders, or lies in one. It looks at no file."""
    name = f"{path}/"
    for folder in map(str, folders):
        if name.startswith(folder) and (folder == "/" or name[len(folder)] == "/"):
            return True
    return False


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


class Finder:
    """Collects an `Exposure`. Unasked, it never shows a folder that holds more than an install."""

    def __init__(self, homes: Iterable[Path] = (), checkout: Path | None = None) -> None:
        self._paths: set[Path] = set()
        self._seen: set[Path] = set()
        self._links: dict[Path, str] = {}
        self._target_of = functools.cache(_link_target)
        self._checkout = [checkout] if checkout else []
        real = map(os.path.realpath, homes)
        shared = [os.path.join(home, name) for home in real for name in _SHARED_IN_HOME]
        self._private = ["/tmp", "/var/tmp", "/opt", *map(str, self._checkout), *shared]

    def exposure(self) -> Exposure:
        return Exposure(frozenset(self._paths), dict(self._links))

    def exactly(self, path: Path) -> None:
        """Show this path, whatever it holds."""
        real = self._follow(path)
        if os.path.exists(real) and not within(real, (*SYSTEM_FOLDERS, *self._checkout)):
            self._paths.add(real)

    def folder(self, path: Path) -> bool:
        """Show this folder, unless it holds too much. Returns whether it may be shown."""
        if self._is_too_wide(self._follow(path)):
            return False
        self.exactly(path)
        return True

    def program(self, path: Path) -> None:
        """Show an executable with the install that it belongs to."""
        real = self._follow(path)
        if is_program(real):
            self.exactly(real)
            # A virtual environment's interpreter is a link, and needs the installs at both ends.
            self._install(self._follow(path.parent))
            self._install(real.parent)

    def programs_in(self, path: Path) -> None:
        """Show a folder of `PATH`, and whatever its symlinks lead to."""
        real = self._follow(path)
        if within(real, self._checkout) or not os.access(real, os.R_OK) or not real.is_dir():
            return
        whole = self.folder(real)
        self._install(real)
        with os.scandir(real) as entries:
            programs = [each.path for each in entries if each.is_symlink() or not whole]
        if within(real, _SYSTEM):
            # Nearly all of its hundreds of links lead to what is shown anyway.
            programs = [each for each in programs if not within(self._resolve(each), _SYSTEM)]
        for each in programs:
            self.program(Path(each))

    def _is_too_wide(self, folder: Path) -> bool:
        return any(within(private, [folder]) for private in self._private)

    def _install(self, folder: Path) -> None:
        if folder in self._seen or within(folder, (*SYSTEM_FOLDERS, *self._checkout)):
            return
        self._seen.add(folder)
        prefix = folder.parent
        if "node_modules" in folder.parts:
            self.folder(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
        elif folder.name == "shims" or prefix.name == ".volta":
            self.folder(prefix)
        elif any(os.path.exists(prefix / marker) for marker in _INSTALL_MARKERS):
            self.folder(prefix)
            self.interpreter_of(prefix)
        elif folder.name == "bin" and not self._is_too_wide(prefix) and _is_prefix(prefix):
            for part in _PREFIX_PARTS:
                self.exactly(prefix / part)

    def interpreter_of(self, venv: Path) -> None:
        python = venv / "bin" / "python"
        if Path(os.path.realpath(python)).name.startswith(("python", "pypy")):
            self.program(python)
        if not os.path.islink(python):
            # A copy of the interpreter still uses the original's library.
            with contextlib.suppress(OSError):
                for home in _VENV_HOME.findall((venv / "pyvenv.cfg").read_text(errors="replace")):
                    self.program(Path(home, "python3"))

    def _follow(self, path: Path) -> Path:
        return Path(self._resolve(str(path)))

    def _resolve(self, path: str) -> str:
        """Resolve a path, noting each symlink on the way so that the sandbox can have it too."""
        real, parts, hops = "", path.split("/")[::-1], 0
        while parts:
            if (part := parts.pop()) in ("", "."):
                continue
            step = real.rpartition("/")[0] if part == ".." else f"{real}/{part}"
            if hops < _MAX_LINKS and (target := self._target_of(step)):
                hops += 1
                if not within(step, (*_SYSTEM, "/etc/alternatives", *self._checkout)):
                    self._links[Path(step)] = target
                parts += target.split("/")[::-1]
                real = "" if target.startswith("/") else real
            else:
                real = step
        return real or "/"


def _link_target(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _is_prefix(folder: Path) -> bool:
    return os.path.isdir(folder / "lib") and any(os.path.isdir(folder / m) for m in _PREFIX_MARKERS)


@functools.cache
def own_python() -> Exposure:
    """What the launcher runs on."""
    finder = Finder([Path.home()])
    finder.program(Path(PYTHON))
    finder.exactly(Path(os.__file__).parent)
    return finder.exposure()
