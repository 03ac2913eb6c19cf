"""The profile as macOS would get it. Nothing here runs Seatbelt: the policy is read and judged."""

import re
from pathlib import Path

import pytest

from orchestrata.config.system import RUN_FOLDER
from orchestrata.domain.errors import Blocked
from orchestrata.sandbox import seatbelt
from orchestrata.sandbox.profile import Exposure, Mount, Profile
from orchestrata.sandbox.relocation import Relocation

FILTER = re.compile(r'\((subpath|literal) \(param "(\w+)"\)\)')


def allows(arguments, operation, path):
    """The last rule that matches decides, and `file-read*` covers `file-read-data`."""
    _, policy, *parameters = arguments
    paths = {name: Path(value) for name, value in (p[2:].split("=", 1) for p in parameters)}
    assert policy.startswith("(version 1)\n(deny default)\n")
    allowed = False
    for action, operations, filters in re.findall(r"^\((allow|deny) ([^(\n]+)(.*)", policy, re.M):
        covered = any(operation.startswith(each.rstrip("*")) for each in operations.split())
        if covered and any(
            path == paths[name] or (kind == "subpath" and paths[name] in path.parents)
            for kind, name in FILTER.findall(filters)
        ):
            allowed = action == "allow"
    return allowed


@pytest.fixture
def home(tmp_path):
    home = tmp_path / 'Users/a "quoted") user'
    for name in ("project/.venv/bin", ".nvm/bin", ".nvm/state/tree", ".nvm/state/home", "run"):
        (home / name).mkdir(parents=True)
    (home / "project/.env.test").touch()
    return home


@pytest.fixture
def moved(home):
    project, state = home / "project", home / ".nvm/state"
    profile = Profile(
        cwd=project,
        home=home,
        mounts=(
            Mount(state / "tree", project, writable=True),
            Mount(state / "home", home, writable=True),
            Mount(project / ".venv", project / ".venv", layered=True),
            Mount(project / ".env.test", project / ".env.test"),
        ),
        exposed=Exposure(frozenset({home / ".nvm"})),
        hidden=(state,),
        files={
            home / ".tool/settings": f"{project} http://127.0.0.1:18437/v1".encode(),
            project / "plugin.js": b"",
            project / ".venv/pip.conf": b"scrubbed",
            home / ".nvm/etc/npmrc": b"scrubbed",
        },
        ports=(18437,),
        forwarded=(5432,),
    )
    return Relocation(profile, home / "run", {18437: 50123})


@pytest.mark.parametrize(
    ("path", "readable", "writable"),
    [
        (".nvm/state/tree/src/a.py", True, True),
        (".nvm/state/home/.cache/x", True, True),
        ("run/tmp/x", True, True),
        (".nvm/state/home/.tool/settings", True, False),
        ("run/run/launcher.pyc", True, False),
        (".nvm/bin/node", True, False),
        ("project/.venv/bin/python", True, False),
        ("project/.env.test", True, False),
        ("/usr/bin/git", True, False),
        (".nvm/state/tree/plugin.js", False, False),
        (".nvm/state/ledger.sqlite", False, False),
        ("project/.venv/pip.conf", False, False),
        (".nvm/etc/npmrc", False, False),
        ("project/.env", False, False),
        (".ssh/id_ed25519", False, False),
        ("/System/Volumes/Data/Users", False, False),
        ("/private/tmp/x", False, False),
    ],
)
def test_it_shows_what_the_profile_names_and_no_more(home, moved, path, readable, writable):
    with moved.laid_out() as rights:
        arguments = seatbelt.arguments(rights)
    assert allows(arguments, "file-read-data", home / path) == readable
    assert allows(arguments, "file-write-data", home / path) == writable


def test_only_the_runs_own_ports_and_no_service_that_acts_outside(moved):
    with moved.laid_out() as rights:
        policy = seatbelt.arguments(rights)[1]
    assert re.findall(r'\((?:remote|local) ip "(.*?)"', policy) == [
        "localhost:50123",
        "localhost:5432",
    ]
    assert re.findall(r'global-name\S* "(.*?)"', policy) == [
        "com.apple.system.opendirectoryd.libinfo"
    ]
    assert "quoted" not in policy
    assert policy.count("(") == policy.count(")")


def test_a_rule_with_no_paths_is_left_out_rather_than_covering_all():
    policy = seatbelt.arguments(seatbelt.Rights())[1]
    assert not re.search(r"\((allow|deny) [^()]*(file-read|file-write|network)[^()]*\)", policy)


def test_paths_and_ports_are_told_as_they_really_are(home, moved):
    tree, scratch = home / ".nvm/state/tree", home / ".nvm/state/home"
    path = f"{home}/project/bin:{home}/.nvm/bin:{home}/project-2:{RUN_FOLDER}/x"
    assert moved.text(path) == f"{tree}/bin:{home}/.nvm/bin:{scratch}/project-2:{home}/run/run/x"

    with moved.laid_out():
        assert (scratch / ".tool/settings").read_text() == f"{tree} http://127.0.0.1:50123/v1"
        assert (tree / ".venv/bin").resolve() == home / "project/.venv/bin"
        assert (scratch / ".nvm").resolve() == home / ".nvm"
    assert list(tree.iterdir()) == []
    assert (home / "project/.venv/bin").exists()


def test_a_link_that_an_agent_left_is_not_written_through(home, moved):
    (home / ".nvm/state/home/.tool").symlink_to(home / "project")
    with pytest.raises(Blocked, match="symlink is in the way"), moved.laid_out():
        pass
    assert not (home / "project/settings").exists()
