"""The search of a change for secrets, and redaction while many secrets are known."""

import secrets
import tempfile
import time
from pathlib import Path

from measure import row

import orchestrata
from orchestrata.kernel.evidence.added_secrets import added_secrets
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.repository import Repository
from support.user import User

LINE = "tests/test_dates.py::test_parses_an_offset PASSED in 0.02s"


def search(sources: list[str], count: int) -> str:
    files = {f"{n % 50}/{n}.py": f"# {n}\n{sources[n % len(sources)]}" for n in range(count)}
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        base, commit = user.commit({"README": ""}), user.commit(files)
        repository = Repository.find(user.repo, user.env)
        changes, started = repository.changes(base, commit), time.perf_counter()
        added_secrets(repository, base, changes, Redactor())
        seconds = time.perf_counter() - started
    return f"{seconds * 1000:,.0f} ms for {sum(map(len, files.values())) / 1e6:.2f} MB"


def redaction(known: int) -> str:
    redactor = Redactor()
    redactor.note(" ".join(f"TOKEN={secrets.token_hex(16)}" for _ in range(known)))
    started = time.perf_counter()
    for _ in range(5000):
        redactor.redact(LINE)
    return f"{(time.perf_counter() - started) / 5000 * 1e6:.0f} µs"


def main() -> None:
    sources = [file.read_text() for file in sorted(Path(orchestrata.__file__).parent.rglob("*.py"))]
    row("Secrets", "Time")
    row("---", "---")
    for count in (3, 1_000, 10_000):
        row(f"Searching a change of {count:,} files", search(sources, count))
    for known in (0, 256):
        row(f"Redacting a line, with {known} secrets met", redaction(known))


if __name__ == "__main__":
    main()
