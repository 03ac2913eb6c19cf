"""The spans that `trace export` was asked for. It needs no daemon, and so delays none."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrata.config.load import load, user_file
from orchestrata.config.providers import known_key
from orchestrata.config.traces import Endpoint
from orchestrata.domain.errors import UsageError
from orchestrata.domain.places import state_folder
from orchestrata.export.traces.source import Source, unknown_task
from orchestrata.export.traces.spans import Span
from orchestrata.ledger.soundness import Gone, is_unused
from orchestrata.redaction.names import looks_secret
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.repository import NoRepository, Repository


def chosen_spans(
    env: Mapping[str, str], task: str | None, folder: Path | None, since: str, to: Endpoint | None
) -> Iterator[Span]:
    """Those of one task's family, else of the folder's project, else of every project.

    A collector keeps the first span of an id, so it is sent none that is still open.
    """
    path = Path(state_folder(env), "ledger.sqlite")
    if not path.exists():
        if not is_unused(path):
            raise Gone(path)
        if task is not None:
            raise unknown_task(task)
        return
    try:
        with contextlib.closing(Source(path, _redactor(env, to))) as source:
            tasks = source.tasks(_root(folder, env)) if task is None else source.family(task)
            for each in tasks:
                yield from source.spans(each, since=since, unfinished=to is None)
    except sqlite3.DatabaseError as error:
        raise UsageError(f"The ledger {path} cannot be read: {error}.", "Restore it.") from error


def _root(folder: Path | None, env: Mapping[str, str]) -> str | None:
    with contextlib.suppress(NoRepository):
        return None if folder is None else str(Repository.find(folder, env).root)
    return None


def _redactor(env: Mapping[str, str], to: Endpoint | None) -> Redactor:
    """It knows the secrets that the user holds today, which the ledger may not have known."""
    redactor = Redactor()
    providers = load(user_file(env), None, ()).settings.providers.values()
    keys = (known_key(provider, env) or "" for provider in providers)
    named = (value for name, value in env.items() if looks_secret(name))
    for secret in (*keys, *named, *(to.secrets if to else ())):
        redactor.add_secret(secret)
    return redactor
