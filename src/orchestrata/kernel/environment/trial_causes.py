"""Why a check that passes on the user's machine may have failed in the sandbox."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrata.domain.text import allow_command
from orchestrata.egress.policy import Refusal
from orchestrata.kernel.job import Job
from orchestrata.sandbox.exposure import SYSTEM_FOLDERS, within
from orchestrata.workspace.layout import layout_of

_PATH = re.compile(r"[\w@+~./-]*[./][\w@+./-]*\w")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b")
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\b.{0,24}?(?:port[ =]|:|, )(\d{4,5})\b")
_OWN_FOLDERS = (*SYSTEM_FOLDERS, *map(Path, ("/proc", "/dev", "/run")))
_SYMPTOMS = {
    "Read-only file system": "It can write only to the project, its scratch home and /tmp.",
    "offline mode": "Cargo has no network here: run `cargo fetch` yourself, or as `setup`.",
}
_MOST = 5


def causes_of(
    job: Job, output: str, refused: list[Refusal], env: Mapping[str, str]
) -> tuple[str, ...]:
    allow = allow_command(job.access.has_login)
    ports = _LOCAL_PORT.findall(output) if _REFUSED.search(output) else []
    withheld = [n for n in _VARIABLE.findall(output) if n in env and n not in job.around.env]
    causes = [
        *map(str, refused),
        *(f"Your own ports are out of reach: run `{allow} localhost:{port}`." for port in ports),
        *(
            f"{path} is not in the sandbox: add it to `sandbox.read`."
            for path in _unseen(job, output)
        ),
        *(f"${name} is not passed in: add it to `sandbox.env`." for name in withheld),
    ]
    causes += [cause for symptom, cause in _SYMPTOMS.items() if symptom in output]
    return tuple(dict.fromkeys(causes))[:_MOST]


def _unseen(job: Job, output: str) -> Iterator[str]:
    profile, repository = job.around.profile, job.repository
    checkout, layout = repository.checkout, layout_of(repository, job.origin, job.origin)
    shown = (
        *profile.exposed.paths,
        *(each.target for each in (*job.around.layers, *job.around.seeds)),
    )
    named = {Path(os.path.normpath(checkout / word)) for word in _PATH.findall(output)}
    for path in sorted(named - {*profile.files, *profile.exposed.links}):
        if not os.path.isfile(path) or within(path, shown):
            continue
        if within(path, [checkout]):
            if not layout.has_path(name := str(path.relative_to(checkout))):
                yield name
        elif not within(path, _OWN_FOLDERS):
            yield str(path)
