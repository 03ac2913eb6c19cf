"""Running the collector in a sandbox, and moving objects to and from the user's repository."""

import asyncio
import functools
import marshal
import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.settings import GIB, Limits
from orchestrata.config.system import RUN_FOLDER
from orchestrata.domain.errors import Blocked
from orchestrata.domain.work import IN_SUBMODULE
from orchestrata.sandbox.exposure import Finder
from orchestrata.sandbox.launcher import OWN_MODULE
from orchestrata.sandbox.process import Stopped, confine
from orchestrata.sandbox.profile import Exposure, Mount, Profile, bytecode_of
from orchestrata.workspace.base import Collected
from orchestrata.workspace.checkout import OBJECTS_INSIDE, Checkout
from orchestrata.workspace.clutter import CACHES
from orchestrata.workspace.git import NO_USER_CONFIG, GitError, write_git_folder
from orchestrata.workspace.lfs import pointers
from orchestrata.workspace.repository import Repository
from orchestrata.workspace.settings import shared_files

_TREE, _OURS = RUN_FOLDER / "tree", RUN_FOLDER / "git"
_PACKAGE = "orchestrata/workspace/collector"
_COLLECTOR = [OWN_MODULE, "orchestrata.workspace.collector.main"]
# Only the changed paths are read, and each is written even if a sparse checkout leaves it out.
_MOVE = """cd "$GIT_WORK_TREE"
git() { "$0" -c core.sparseCheckout=false -c index.sparse=false --literal-pathspecs "$@"; }
git unpack-objects -q <"$GIT_DIR/given.pack"
rm "$GIT_DIR/index"
git read-tree "$1"
git diff-tree -r -z --name-only --diff-filter=a "$1" "$2" |
    git -c advice.addEmptyPathspec=false add --refresh --pathspec-from-file=- --pathspec-file-nul
git read-tree -m -u "$1" "$2"
"""
# The collector bounds what it writes, and must work on a tree that is past the task's own limits.
_LIMITS = Limits(timeout=600, disk=1024**2 * GIB)
_WHY_NOT_SAVED = {"aside": "", "large": " (not saved: too large)", "unsaved": " (not saved)"}


def set_up(repository: Repository, checkout: Checkout, start: str, ours: Path) -> None:
    """Make our git directory, from the index as it was before any agent ran."""
    shallow = (checkout.objects / "pack/shallow").read_text()
    write_git_folder(ours, start, shared_files(repository) | {"shallow": shallow})
    for index in checkout.indexes():
        # The index's own time tells git which files might have changed within the same second.
        shutil.copy2(index, ours)
    submodules = {path: (pin, checkout.index(path).name) for path, pin in checkout.pins().items()}
    program = os.path.realpath(repository.git.program)
    (ours / "request").write_bytes(marshal.dumps((program, start, CACHES, submodules)))


async def run_collector(
    repository: Repository, checkout: Checkout, ours: Path, wanted: asyncio.Event
) -> None:
    """It starts at once, and looks at the tree only when it is `wanted`."""
    try:
        await _run(_profile(repository, checkout, ours), _COLLECTOR, wanted)
    except Stopped as error:
        raise Blocked(f"The agent's work could not be collected: {error}") from error


def supply(repository: Repository, start: str, commits: tuple[str, str], ours: Path) -> None:
    """Give our git directory what the commits hold beyond `start`."""
    wanted = "".join(f"{each}\n" for each in (*commits, f"^{start}")).encode()
    pack = repository.git("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    (ours / "given.pack").write_bytes(pack)
    if store := repository.lfs:
        blobs = [c.new_blob for c in repository.changes(*commits) if c.new_mode.startswith("100")]
        store.lend(filter(store.file_of, pointers(repository.git, blobs).values()), ours / "lfs")


async def move_files(
    repository: Repository, checkout: Checkout, ours: Path, commits: tuple[str, str]
) -> None:
    """Take the files from one supplied commit to another. Git refuses if one has changed since."""
    profile = _profile(repository, checkout, ours)
    profile = replace(profile, env=profile.env | {"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"})
    program = os.path.realpath(repository.git.program)
    try:
        await _run(profile, ["/bin/sh", "-ec", _MOVE, program, *commits], None)
    except Stopped as error:
        raise Blocked(f"The workspace could not be updated: {error}") from error


async def _run(profile: Profile, argv: list[str], wanted: asyncio.Event | None) -> None:
    async with confine(profile, argv) as sandbox:
        if wanted:
            await wanted.wait()
            sandbox.pipe.write(b"!")
        failed = await sandbox.bounded(sandbox.pipe.wait())
    if failed:
        raise Stopped(sandbox.pipe.stderr)


def _profile(repository: Repository, checkout: Checkout, ours: Path) -> Profile:
    return Profile(
        cwd=Path("/"),
        home=Path("/tmp"),
        env={
            **NO_USER_CONFIG,
            "LC_ALL": "C",
            "GIT_DIR": str(_OURS),
            "GIT_WORK_TREE": str(_TREE),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(OBJECTS_INSIDE),
        },
        mounts=(
            Mount(checkout.tree, _TREE, writable=True),
            Mount(ours, _OURS, writable=True),
            Mount(checkout.objects, OBJECTS_INSIDE),
        ),
        exposed=_exposure_of(repository.git.program, repository.lfs and repository.lfs.program),
        files=_collector(),
        limits=_LIMITS,
        host_path=repository.git.env.get("PATH"),
        # Under another owner, every file would look changed.
        keep_root=True,
    )


def take_in(repository: Repository, ours: Path) -> Collected:
    values: dict[str, list[str]] = {}
    for entry in os.fsdecode((ours / "result").read_bytes()).split("\0"):
        tag, _, value = entry.partition(" ")
        values.setdefault(tag, []).append(value)
    left_out = [name + why for tag, why in _WHY_NOT_SAVED.items() for name in values.get(tag, [])]
    if repository.lfs:
        repository.lfs.take_in(ours / "lfs")
    repository.git("unpack-objects", "-q", stdin=(ours / "work.pack").read_bytes())
    commits = dict(value.split(" ", 1) for value in values.get("commit", []))
    if commits:
        try:
            # The agent made these objects itself, so they must pass git's checks.
            pack = (ours / "history.pack").read_bytes()
            repository.git("unpack-objects", "-q", "--strict", stdin=pack)
        except GitError:
            commits = {}
            left_out.append(f".git/{_WHY_NOT_SAVED['unsaved']}")
    left_out += {f"the agent's {name}" for name in commits.values() if name != "HEAD"}
    tree = values["tree"][0]
    # These come first, so that no cut in the list can hide them from the gate.
    edits = sorted(name + IN_SUBMODULE for name in values.get("submodule", []))
    whole = values.get("whole", [tree])[0]
    return Collected(tree, whole, tuple(commits), (*edits, *sorted(left_out)))


@functools.cache
def _collector() -> dict[Path, bytes]:
    sources = Path(__file__).with_name("collector").glob("*.py")
    return {RUN_FOLDER / _PACKAGE / f"{file.stem}.pyc": bytecode_of(file) for file in sources}


@functools.cache
def _exposure_of(*programs: str | None) -> Exposure:
    finder = Finder([Path.home()])
    for program in filter(None, programs):
        finder.program(Path(program))
    return finder.exposure()
