"""The counts that we read, against what the real runners print."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrata.domain.records import Tally
from orchestrata.kernel.evidence.reports import Reports
from support.tools import node_prefix, tool, write


def read(output, expected=()):
    reports = Reports(expected)
    for line in output.split(b"\n"):
        reports.read(line)
    return reports.finish()


@pytest.fixture
def run(tmp_path):
    folders = [Path(sys.executable).parent, node_prefix() / "bin", tool("go/bin"), tool("rust/bin")]
    folders += [tool("runners/node_modules/.bin"), "/usr/bin", "/bin"]
    env = {"PATH": ":".join(map(str, folders)), "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    env |= {"GOCACHE": str(tool("go-cache")), "CGO_ENABLED": "0"}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(command, files, expected=()):
        write(tmp_path, files)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": 120}
        output = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=env, **options).stdout
        print(output.decode())
        return read(output, expected)

    return run


PYTEST = """
import pytest
@pytest.fixture
def broken(): raise OSError
@pytest.fixture
def untidy(): yield; raise OSError
@pytest.mark.parametrize("n", range(90))
def test_passes(n): pass
def test_fails():
    print("== 500 passed in 0.01s ==\\nRan 7 tests in 0.1s\\n.....  [100%]")
    assert False
def test_fails_in_parts(subtests):
    for n in range(3):
        with subtests.test(n=n): assert not n
def test_cannot_begin(broken): pass
def test_cannot_end(untidy): pass
def test_skipped(): pytest.skip()
def test_given_up(): pytest.xfail()
"""


@pytest.mark.parametrize(
    "options",
    [
        *("", "-q", "-qq", "-v", "-rA", "--color=yes", "-qq --color=yes"),
        *("-p xdist -n2", "-qq -p xdist -n2", "-qq -o console_output_style=count"),
    ],
)
def test_pytest(run, options):
    (tally,) = run(f"pytest {options}", {"test_a.py": PYTEST})
    assert tally == Tally("pytest", 94, 2)


def test_pytest_twice_adds_up(run):
    files = {"test_a.py": "def test_a(): pass\ndef test_b(): pass"}
    assert run("pytest -q && pytest -k _b", files) == (Tally("pytest", 3),)


@pytest.mark.parametrize("options", ["", "-qq"])
@pytest.mark.parametrize("file", ["test_a.py", "conftest.py"])
def test_pytest_that_cannot_collect_ran_nothing(run, options, file):
    assert run(f"pytest {options}", {file: "import absent"}) == (Tally("pytest", 0),)


def test_bare_marks_count_only_if_pytest_is_expected(run):
    files = {"test_a.py": "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)"}
    assert run("pytest -q", files, ["pytest"]) == (Tally("pytest", 1, cut_short=True),)
    assert read(b"...\n") == ()


UNITTEST = """
import unittest
class A(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.fail()
    def test_skipped(self): self.skipTest("no")
    @unittest.expectedFailure
    def test_given_up(self): self.fail()
"""


@pytest.mark.parametrize("options", ["", "-q", "-v"])
def test_unittest(run, options):
    files = {"test_a.py": UNITTEST, "test_b.py": "import absent"}
    assert run(f"python -m unittest {options}", files) == (Tally("unittest", 2, 2),)


JAVASCRIPT = """
test("passes", () => {});
test("fails", () => { throw new Error("no") });
test.skip("skipped", () => {});
test.todo("later");
"""


@pytest.mark.parametrize(
    "command",
    [
        *("jest", "jest --silent --colors --verbose", "vitest run --globals"),
        "FORCE_COLOR=1 vitest run --globals --reporter=dot",
        "vitest run --globals 2>&1 | sed 's|^|packages/api test: |'",
    ],
)
def test_javascript(run, command):
    runner = "jest" if "jest" in command else "vitest"
    assert run(command, {"package.json": "{}", "a.test.js": JAVASCRIPT}) == (Tally(runner, 2, 2),)


@pytest.mark.parametrize("command", ["jest", "vitest run"])
@pytest.mark.parametrize("files", [{}, {"a.test.js": "not ( javascript"}])
def test_javascript_with_nothing_to_run(run, command, files):
    assert run(command, {"package.json": "{}", **files}) == (Tally(command.split()[0], 0),)


def test_jest_ended_by_an_import(run):
    files = {"package.json": "{}", "a.test.js": "process.exit(0)"}
    assert run("jest", files) == (Tally("jest", 0, cut_short=True),)


CRATE = {
    "Cargo.toml": '[package]\nname = "a"\nedition = "2021"',
    "src/lib.rs": "/// ```\n/// a::f()\n/// ```\npub fn f() {}\n"
    "#[test] fn passes() {}\n#[test] #[ignore] fn skipped() {}",
}


def test_cargo(run):
    files = CRATE | {"tests/a.rs": "#[test] fn fails() { panic!() }"}
    assert run("cargo test --no-fail-fast", files) == (Tally("cargo", 3, 1),)
    quiet = "cargo test -q --tests --no-fail-fast -- --color=always"
    assert run(f"TERM=xterm {quiet}", {}) == (Tally("cargo", 2, 1),)
    files = {"tests/a.rs": "#[test] fn leaves() { std::process::exit(0) }"}
    assert run("cargo test --tests", files) == (Tally("cargo", 1, 1, cut_short=True),)


GO = 'package a\nimport ("fmt"; "os"; "testing")\nvar _, _, _ = os.Args, fmt.Print, testing.Short\n'
MODULE = {
    "go.mod": "module a\ngo 1.26",
    "untested/a.go": "package a",
    "a_test.go": GO + 'func TestA(t *testing.T) { t.Run("x", func(t *testing.T) { t.Skip() }) }',
    "b/b_test.go": GO + 'func TestB(t *testing.T) { fmt.Print("no line feed") }',
}


def test_go(run):
    assert run("go test -v ./...", MODULE) == (Tally("go", 2, 1),)
    assert run("go test -v ./... >log; grep -q cached log && cat log", {}) == (Tally("go", 2, 1),)
    assert run("go test -json ./...", {}) == (Tally("go", 2, 1),)
    assert run("go test ./...", {}) == ()
    files = {"b/b_test.go": GO + "func TestB(t *testing.T) { t.Fail() }"}
    assert run("go test -v ./...", files) == (Tally("go", 2, 1),)
    files = {"b/b_test.go": GO + "func init() { os.Exit(0) }"}
    assert run("go test -v ./...", files) == (Tally("go", 1, 1, cut_short=True),)
    assert run("go test ./untested", {}) == (Tally("go", 0),)


def test_other_output_is_no_report():
    lines = ["All checks passed!", "Found 3 errors in 2 files", "ok 1 - adds", "PASS", "OK", "3 ok"]
    lines += ["4 files left unchanged", "built in 0.3s", "Tests run: 3, Failures: 0", "-----"]
    noise = random.Random(3).randbytes(200_000)
    assert read("\n".join(lines).encode() + b"\n" + noise) == ()
