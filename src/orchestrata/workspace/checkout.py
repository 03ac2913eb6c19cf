"""A private checkout of one commit, which a sandbox mounts at the user's own path."""

import os
import shutil
import stat
from pathlib import Path

from msgspec import Struct

from orchestrata.domain.places import home_folder
from orchestrata.sandbox.profile import RUN_FOLDER, Mount
from orchestrata.workspace import history
from orchestrata.workspace.clutter import CACHES, INSTALLS
from orchestrata.workspace.git import quoted, write_git_folder
from orchestrata.workspace.repository import Repository

OBJECTS_INSIDE = RUN_FOLDER / "objects"
_LINE_ENDING_SETTINGS = ("autocrlf", "eol")


class Checkout(Struct, frozen=True):
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    def create(
        self, repository: Repository, packs: Path, base: str, start: str, branch: str
    ) -> None:
        """This is the only time that git runs against the clone's `.git`: no agent has seen it."""
        shallow = history.supply(repository, packs, base, start, self.objects)
        name, email = map(quoted, repository.identity)
        files = {
            "HEAD": f"ref: refs/heads/{branch}\n",
            f"refs/heads/{branch}": f"{start}\n",
            "config": f"{core_settings(repository)}[user]\nname = {name}\nemail = {email}\n",
            "info/exclude": excludes(repository),
            "objects/info/alternates": f"{OBJECTS_INSIDE}\n",
        }
        write_git_folder(
            self.tree / ".git", start, files | ({"shallow": shallow} if shallow else {})
        )
        git = repository.git.apart(self.tree, GIT_OBJECT_DIRECTORY=str(self.objects))
        git.using("checkout.workers=0")("read-tree", "--reset", "-u", start)

    def mounts(self, at: Path, *, writable: bool) -> tuple[Mount, ...]:
        return Mount(self.tree, at, writable), Mount(self.objects, OBJECTS_INSIDE)


def core_settings(repository: Repository) -> str:
    """The user's settings that decide how files are checked out and read back."""
    values = {key: repository.settings.get(f"core.{key}") for key in _LINE_ENDING_SETTINGS}
    lines = "".join(f"{key} = {quoted(value)}\n" for key, value in values.items() if value)
    return f"[core]\nsafecrlf = false\n{lines}"


def excludes(repository: Repository) -> str:
    """Common clutter, and what the user ignores outside the project's own `.gitignore` files."""
    env = repository.git.env
    default = Path(env.get("XDG_CONFIG_HOME") or f"{home_folder(env)}/.config", "git/ignore")
    files = [
        repository.setting_as_path("core.excludesfile") or default,
        repository.common_folder / "info/exclude",
    ]
    texts = [file.read_text("utf-8-sig", "surrogateescape") for file in files if file.is_file()]
    return "\n".join([*CACHES, *INSTALLS, *texts, ""])


def remove_folder(folder: Path) -> None:
    """Remove a folder that an agent wrote, even where it took away our permissions."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):
        for child in (os.path.join(parent, name) for name in children):
            if not os.path.islink(child):
                os.chmod(child, stat.S_IRWXU)
    if os.path.lexists(folder):
        shutil.rmtree(folder)
