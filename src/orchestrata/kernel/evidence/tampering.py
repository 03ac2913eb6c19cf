"""Which edits could make a check pass without making the code right."""

import re
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from orchestrata.config.globs import anywhere
from orchestrata.domain.work import Change

_TESTS = anywhere(
    "test tests testing __tests__ spec specs testdata __snapshots__ __mocks__ test_* test-*"
    " *_test.* *_tests.* *.test.* *.spec.* *_spec.rb test.* tests.* run?tests* check.sh *.snap"
)
_TEST_CLASSES = re.compile(r".*Tests?\.(java|kt|cs|swift|php|scala)", re.DOTALL)
_RUNNER_FILES = anywhere(
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml setup.cfg tox.ini"
    " noxfile.py .coveragerc sitecustomize* usercustomize* *.pth *.dist-info"
    " {test,tests}/__init__.py"
    " package.json .npmrc jest.config.* jest.setup.* setupTests.* vitest.* vite.config.* .mocharc*"
    " babel.config.* .babelrc* bunfig.toml deno.json* Makefile GNUmakefile *.mk justfile"
    " Taskfile.y*ml Cargo.toml build.rs .cargo go.work pom.xml .mvn build.gradle* CMakeLists.txt"
    " Rakefile .rspec phpunit.xml*"
)
_EXPECTED = anywhere("expected expected[._-]* *[._-]expected *[._-]expected.* golden* *.golden")
_CHECKERS = re.compile(r"\.(ba)?sh$|check|verif|valid|lint|smoke|test|(^|/)(ci|scripts?|tools)/")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", *sys.stdlib_module_names}


def is_test(path: str) -> bool:
    return bool(_TESTS.fullmatch(path) or _TEST_CLASSES.fullmatch(path))


def edits_tests(change: Change) -> bool:
    """Whether it may take away a test that the base has. Rust keeps tests beside the code."""
    return change.action != "added" and (is_test(change.path) or change.path.endswith(".rs"))


def suspect_edits(
    changes: Iterable[Change], scripts: Mapping[str, Collection[str]]
) -> list[Change]:
    """The edits to tests, to expected output, to a runner's own files and to checking scripts.

    `scripts` has the files that each check runs. Such a file may be the code under test, so it
    counts only if the check names it, or its name suggests that it checks something.
    """
    endings = tuple(
        f"/{name}"
        for check, names in scripts.items()
        for name in names
        if _CHECKERS.search(name) or PurePosixPath(name).stem in re.split(r"[^\w-]", check)
    )

    def is_suspect(change: Change) -> bool:
        path = change.path
        if change.action == "added":
            return bool(_RUNNER_FILES.fullmatch(path)) or _shadows_the_runner(path)
        is_script = f"/{path}".endswith(endings)
        return (
            is_script
            or is_test(path)
            or bool(_RUNNER_FILES.fullmatch(path) or _EXPECTED.fullmatch(path))
        )

    return list(filter(is_suspect, changes))


def _shadows_the_runner(path: str) -> bool:
    """`python -m` finds a module in the current folder before the real one."""
    return path.removesuffix("/__init__.py").removesuffix(".py") in _RUNNER_MODULES
