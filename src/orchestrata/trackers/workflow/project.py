"""The project that a workflow file belongs to, which is where its trust is kept."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from orchestrata.config.load import Configuration, load, user_file
from orchestrata.config.trust import Power
from orchestrata.domain.errors import OrchestrataError
from orchestrata.trackers.workflow.document import read_texts
from orchestrata.trackers.workflow.draft import draft_of
from orchestrata.workspace.repository import Repository


class Project(Struct, frozen=True):
    """Outside a repository, the file's folder is the root and there is no checkout."""

    root: str
    checkout: Path | None = None


def project_of(path: Path, env: Mapping[str, str]) -> Project:
    try:
        repository = Repository.find(path.parent, env)
    except (OrchestrataError, OSError):
        return Project(str(path.parent))
    return Project(str(repository.root), repository.checkout)


def once_trusted(checkout: Path | None, env: Mapping[str, str]) -> Configuration:
    """What lies below a workflow, as it will be when the project's own file is trusted."""
    powers = load(user_file(env), checkout, ()).powers
    return load(user_file(env), checkout, [power.digest for power in powers])


def asked_by(path: Path, checkout: Path | None, env: Mapping[str, str]) -> tuple[Power, ...]:
    return draft_of(read_texts(path), once_trusted(checkout, env), env).powers
