"""What a task's sandboxes show of the user's machine and environment."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.config.settings import Agent, Limits, Settings
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import config_folder, expanded, home_folder
from orchestrata.kernel.environment.check_commands import executed, simple_commands
from orchestrata.kernel.tasks.hook_folders import HookFolder
from orchestrata.sandbox import installs
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, is_program, within
from orchestrata.sandbox.mirrors import Mirrors, find_mirrors, scrubbed_settings
from orchestrata.sandbox.prefixes import copied_packages, copied_sources, shown_prefixes
from orchestrata.sandbox.profile import HAS_NAMESPACES, Mount, Profile
from orchestrata.sandbox.toolchain import find_toolchain, finder_for
from orchestrata.workspace.planting import planted
from orchestrata.workspace.repository import Repository

_STAND_IN_HOME = Path("/home/agent")
_MAVEN_FILES = ("/etc/maven/m2.conf", "/etc/maven/logging")


class Surroundings(Struct, frozen=True):
    """A profile that lacks only its workspace, and what to lay over that and over the home folder.

    `seeds` are copied into the workspace. `own_installs` are those in the user's checkout.
    """

    profile: Profile
    mirrors: Mirrors
    layers: tuple[Mount, ...] = ()
    seeds: tuple[Mount, ...] = ()
    own_installs: tuple[Mount, ...] = ()

    @property
    def env(self) -> dict[str, str]:
        """The profile's, with the project's virtual environment active."""
        env, checkout = dict(self.profile.env), self.profile.cwd
        venvs = [layer for layer in self.layers if installs.is_venv(layer.source)]
        if venvs:
            # A sync would need the network, and would be lost with the sandbox.
            env["UV_NO_SYNC"] = "1"
        for venv in [each.target for each in venvs if each.target.parent == checkout][:1]:
            env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{env['PATH']}"}
        return env

    def on_host(self, path: Path) -> Path:
        """Where a path of the sandbox really is, if a layer holds it."""
        for layer in (*self.layers, *self.seeds):
            if within(path, [layer.target]):
                return layer.source / path.relative_to(layer.target)
        return path

    def which(self, name: str) -> str | None:
        """Where the sandbox will find a program, as far as the host can tell."""
        for folder in map(Path, self.env["PATH"].split(":")):
            # A link in a layer may lead to a path that only the sandbox has.
            is_layered = (real := self.on_host(folder)) != folder
            is_shown = within(folder, self.profile.exposed.paths) and is_program(folder / name)
            if is_shown or is_program(real / name) or (is_layered and os.path.islink(real / name)):
                return str(folder / name)
        return None

    def with_layers(self, layers: Iterable[Mount]) -> "Surroundings":
        """These layers take the place of any that they cover."""
        added = tuple(layers)
        covered = [layer.target for layer in added]
        kept = [layer for layer in self.layers if not within(layer.target, covered)]
        return replace(self, layers=(*added, *kept))

    @contextlib.contextmanager
    def over(self, mounts: tuple[Mount, ...]) -> Iterator[Profile]:
        """The whole profile. A layer never covers something that the workspace itself holds."""
        checkout = self.profile.cwd
        (tree,) = (mount.source for mount in mounts if mount.target == checkout)
        inside = [each for each in (*self.layers, *self.seeds) if within(each.target, [checkout])]
        places = {each: tree / each.target.relative_to(checkout) for each in inside}
        mount_points = {places[each]: None for each in inside if each.source.is_file()}
        with planted(tree, mount_points | {places[each]: each.source for each in self.seeds}):
            layers = [
                layer
                for layer in self.layers
                if layer not in places or _make_room(places[layer], layer)
            ]
            files = self.profile.files | {
                layer.target / name: data
                for layer in layers
                if layer in self.own_installs
                for name, data in scrubbed_settings(layer.source, layer.target).items()
                if not os.path.islink(layer.source / name)
            }
            own = [layer for layer in layers if layer in self.own_installs and HAS_NAMESPACES]
            fresh = [mount for layer in own for mount in _over_copies(layer, tree, places[layer])]
            yield replace(
                self.profile, env=self.env, mounts=(*mounts, *layers, *fresh), files=files
            )


def _over_copies(layer: Mount, tree: Path, place: Path) -> Iterator[Mount]:
    """The workspace's own folders, in place of the copies that the user's install made of them."""
    for copy, written in copied_packages(layer.source):
        folder = Path(os.path.realpath(place.parent / written))
        if folder.is_relative_to(tree) and folder.is_dir():
            yield Mount(folder, layer.target / copy)


def _make_room(place: Path, layer: Mount) -> bool:
    if os.path.realpath(place) != str(place):
        return False
    try:
        if layer.source.is_dir():
            place.mkdir(parents=True, exist_ok=True)
            return not os.listdir(place)
        return place.is_file() and not place.stat().st_size
    except OSError:
        return False


def survey(
    settings: Settings,
    limits: Limits,
    programs: list[str],
    repository: Repository,
    state: Path,
    env: Mapping[str, str],
    hook_folder: HookFolder | None,
) -> Surroundings:
    """`programs` are files that the user named for us to run, wherever they lie."""
    checkout, user_home = repository.checkout, Path(home_folder(env))
    unusable = (checkout, *SYSTEM_FOLDERS, Path("/dev"), Path("/proc"))
    is_usable = user_home != Path("/") and not within(user_home, unusable)
    home = user_home.resolve() if is_usable else _STAND_IN_HOME
    toolchain = find_toolchain(env, user_home, checkout)
    manifests = repository.tracked(installs.MANIFESTS)
    own = installs.project_installs(checkout, manifests, toolchain.env["PATH"])
    reads = [_readable(entry, user_home, checkout, env) for entry in settings.sandbox.read]
    mirrors = find_mirrors(env, user_home, home)

    finder = finder_for(user_home, checkout)
    for path in (Path(expanded(each, env)) for each in programs):
        if path.is_absolute() and os.path.isfile(path):
            finder.exactly(path)
            finder.program(path)
    for install in own:
        finder.interpreter_of(install.source)
    maven = any(manifest.endswith("pom.xml") for manifest in manifests)
    for path in (*reads, *mirrors.certificates, *map(Path, _MAVEN_FILES if maven else ())):
        finder.exactly(path)

    passed = {name: env[name] for name in settings.sandbox.env if name in env}
    exposed = toolchain.exposed | finder.exposure()
    prefixes = shown_prefixes(exposed)
    root = Path(hook_folder.session.project_root) if hook_folder else repository.root
    fresh = _fresh_sources([*(mount.source for mount in own), *prefixes], checkout, root)
    profile = Profile(
        cwd=checkout,
        home=home,
        env=toolchain.env | mirrors.plain.env | fresh | passed,
        exposed=exposed,
        hidden=(state, Path(config_folder(env)).resolve()),
        files=_scrubbed(prefixes, checkout)
        | mirrors.plain.files
        | (_empty_maven_settings() if maven else {}),
        limits=limits,
        host_path=env.get("PATH"),
    )
    caches = installs.package_caches(manifests, env, user_home, home)
    ignored = [Mount(path, path) for path in reads if within(path, [checkout]) and path.exists()]
    around = Surroundings(profile, mirrors, (*own, *caches), (), tuple(own)).with_layers(ignored)
    return _with_leavings(around, hook_folder) if hook_folder else around


def _with_leavings(around: Surroundings, hook_folder: HookFolder) -> Surroundings:
    """With what a hook left in the checkout, beside the installs that are laid over already."""
    checkout, shown = around.profile.cwd, [layer.target for layer in around.layers]

    def paths(names: Iterable[str]) -> list[Path]:
        return [path for name in names if (path := checkout / name) not in shown]

    there = [
        path for path in paths(hook_folder.mounted) if path.exists() and path.resolve() == path
    ]
    around = around.with_layers(Mount(path, path, layered=path.is_dir()) for path in there)
    return replace(around, seeds=tuple(Mount(path, path) for path in paths(hook_folder.planted)))


def named_programs(agent: Agent, own_checks: tuple[str, ...]) -> list[str]:
    commands = [agent.command, *(each for check in own_checks for each in simple_commands(check))]
    return [name for command in commands if command for name in executed(command)]


def _fresh_sources(prefixes: list[Path], checkout: Path, root: Path) -> dict[str, str]:
    """Put the workspace's code before any copy of the user's that an environment holds."""
    sources = dict.fromkeys(map(str, copied_sources(prefixes, checkout, root)))
    return {"PYTHONPATH": ":".join(sources)} if sources else {}


def _scrubbed(prefixes: list[Path], checkout: Path) -> dict[Path, bytes]:
    files = {
        (prefix / name).resolve(): data
        for prefix in prefixes
        for name, data in scrubbed_settings(prefix, prefix).items()
    }
    return {path: data for path, data in files.items() if not within(path, [checkout])}


def _empty_maven_settings() -> dict[Path, bytes]:
    return {Path("/etc/maven/settings.xml"): b"<settings/>"}


def _readable(entry: str, home: Path, checkout: Path, env: Mapping[str, str]) -> Path:
    path = Path(os.path.normpath(checkout / expanded(entry, env)))
    if within(home.resolve(), [path.resolve()]):
        raise UsageError(
            f"`sandbox.read` names {entry}, which holds your whole home folder.",
            "Name the folders in it that the task needs.",
        )
    if path == checkout or within(path, [checkout / ".git"]):
        raise UsageError(
            f"`sandbox.read` names {entry}, which the agent has its own copy of.",
            "Name the ignored files in the project that the task needs.",
        )
    return path
