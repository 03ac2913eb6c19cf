"""A check's command and its output, and the patterns of an allowlist."""

import contextlib
from types import SimpleNamespace

from orchestrata.config import globs
from orchestrata.domain.errors import OrchestrataError
from orchestrata.kernel.delegation.closing import split
from orchestrata.kernel.environment.check_commands import executed, simple_commands
from orchestrata.kernel.evidence.reports import Reports
from orchestrata.kernel.evidence.runners import Recipes

_OUTPUTS = [
    b"..sF [ 50%]\n=== FAILURES ===\n__ test_a __\n=== 1 failed, 2 passed, 1 skipped in 0.1s ===",
    b"Ran 3 tests in 0.1s\n\nFAILED (failures=1, skipped=1)",
    b"api test: Tests:  1 skipped, 2 passed, 3 total\n\x1b[2m Tests  1 failed | 2 passed (3)",
    b"running 2 tests\ntest result: ok. 2 passed; 0 failed; 1 ignored",
    b'=== RUN A\n--- PASS: A (0.1s)\nPASS\nok  \ta\n{"Action":"output","Output":"PASS\\n"}',
]


def reports(_):
    def target(data):
        reader = Reports(["pytest"])
        for line in data.split(b"\n"):
            reader.read(line)
        assert all(0 <= n < 2**53 for each in reader.finish() for n in (each.ran, each.skipped))

    return target, _OUTPUTS


def commands(_):
    """The same text is read as a check, as a pattern and as an agent's last message."""

    def target(data):
        text = data.decode(errors="replace")
        for command in simple_commands(text[:30_000]):
            assert executed(command)
        with contextlib.suppress(OrchestrataError):
            split(text)
        with contextlib.suppress(OrchestrataError):
            matcher = globs.matcher([pattern := globs.normalised(text, "/project")])
            assert matcher.fullmatch(pattern)
            matcher.fullmatch("src/" * 20 + "a" * 60 + ".py")

    return target, [
        b'CI=1 cd \'a b\' && python -m pytest "-k \\"x" 2>&1 | tee out # all',
        b"src/**/*.{py,[a-c]?}",
        b'It is good.\n```json\n{"verdict": "approve"}\n```',
    ]


def recipes(_):
    """The same text is a project's Makefile, its `package.json` and a script."""
    files = dict.fromkeys(("Makefile", "package.json", "test.sh"), "blob")

    def target(data):
        repository = SimpleNamespace(files=lambda _: files, blob=lambda _: data)
        Recipes(repository, "HEAD").runners("make test && npm test && sh test.sh")

    return target, [
        b"PY := python3\nA = $(PY) -m\ntest: lint # a\n\t@$(A) pytest 'a b'\nlint: ; $(MAKE) -C a",
        b'{"scripts": {"pretest": "npm run unit", "unit": "CI=1 npx jest", "test": "go test"}}',
    ]
