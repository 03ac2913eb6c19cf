"""The outline of each language, its budget, and what is read from a commit."""

import re
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.config import own_programs
from orchestrata.kernel.outline import context, context_for, outline, symbols
from orchestrata.workspace.git import NO_USER_CONFIG
from orchestrata.workspace.repository import Repository

SAMPLES = {
    "a.py": (
        """
        LIMIT = 3
        _HIDDEN = other = 4
        class Cart(Base):
            # BODY
            owner: str = "BODY"
            @property
            async def total(
                self,
                tax: float = 0.2,
            ) -> int:
                def inner(): return "BODY"
        if flag:
            def either(): pass
        """,
        """
        LIMIT
        class Cart(Base)
          owner: str
          async def total(self, tax: float = 0.2) -> int
        def either()
        """,
    ),
    "a.jsx": (
        """
        export const LIMIT = 3, other = () => <b>BODY</b>;
        const hidden = 4;
        const add = async (a, b) => a + b;
        export default class Cart extends Base { total(tax) { return "BODY" } }
        function* each(items) { yield "BODY" }
        exports.run = function (argv) { "BODY" };
        """,
        """
        export const LIMIT
        export const other = () =>
        const add = async (a, b) =>
        export default class Cart extends Base
          total(tax)
        function* each(items)
        exports.run = function (argv)
        """,
    ),
    "a.ts": (
        """
        export interface Shape<T> { name: string; area(unit: T): number }
        export type Id = string | number;
        enum Colour { Red }
        namespace Space { export function cast(x: unknown): Id { return <Id>x } }
        abstract class Base { private count: number = 0; abstract run(): void; }
        declare function ambient(x: Id): void;
        """,
        """
        export interface Shape<T>
          name: string
          area(unit: T): number
        export type Id = string | number
        enum Colour
        namespace Space
          export function cast(x: unknown): Id
        abstract class Base
          private count: number
          abstract run(): void
        declare function ambient(x: Id): void
        """,
    ),
    "a.tsx": (
        "export const View = ({ id }: Props): Element => <p>{id}</p>;",
        "export const View = ({ id }: Props): Element =>",
    ),
    "a.go": (
        """
        package cart
        const (
            Limit int = 3
            hidden = 4
        )
        type Cart struct { items []string }
        type Store interface { Get(id string) (Cart, error) }
        type ID string
        func (c *Cart) Total(tax float64) int { return 0 }
        """,
        """
        const Limit int
        type Cart struct
        type Store interface
          Get(id string) (Cart, error)
        type ID string
        func (c *Cart) Total(tax float64) int
        """,
    ),
    "a.rs": (
        """
        pub const LIMIT: u8 = 3;
        const HIDDEN: u8 = 4;
        pub struct Cart<T> { items: Vec<T> }
        pub trait Priced { fn total(&self) -> u8; }
        impl<T> Priced for Cart<T> { fn total(&self) -> u8 { 0 } }
        mod inner { pub enum Kind { A } }
        """,
        """
        pub const LIMIT: u8
        pub struct Cart<T>
        pub trait Priced
          fn total(&self) -> u8
        impl<T> Priced for Cart<T>
          fn total(&self) -> u8
        mod inner
          pub enum Kind
        """,
    ),
}
GOOD = ("good.py", b"def good(): pass")


@pytest.mark.parametrize("path", SAMPLES)
def test_signatures_are_shown_without_bodies(path):
    source, expected = (textwrap.dedent(text).strip() for text in SAMPLES[path])
    shown = outline([(path, f"{source}\n".encode())], 10_000)
    assert shown == f"{path}\n{textwrap.indent(expected, '  ')}"


@pytest.mark.parametrize(
    "file",
    [
        ("broken.py", b"def fine(): pass\ndef broken(:"),
        ("binary.go", bytes(range(256)) * 100),
        ("notes.txt", b"def text(): pass"),
        ("empty.rs", b""),
        ("deep.js", b"(" * 50_000 + b"1" + b")" * 50_000),
    ],
    ids=lambda file: file[0],
)
def test_a_file_with_nothing_to_show_is_left_out(file):
    assert outline([file, GOOD], 1000) == "good.py\n  def good()"


def test_deep_nesting_and_long_signatures_are_cut():
    nested = b"mod a {" * 3000 + b"}" * 3000
    wide = b"def wide(" + b"a, " * 5000 + b"): pass"
    lines = outline([("a.rs", nested), ("b.py", wide)], 10**6).splitlines()
    assert (len(lines), len(lines[-1].strip()), lines[-1][-1]) == (15, 200, "…")


def test_characters_that_straddle_two_reads_are_whole():
    source = f"# {'é€😀' * 3000}\ndef größe{'é' * 2000}(): pass".encode()
    assert outline([("a.py", source)], 1000).startswith("a.py\n  def größeéé")


def test_a_file_that_takes_too_long_is_left_out(monkeypatch):
    clock = iter([0, 0])
    monkeypatch.setattr(symbols.time, "thread_time", lambda: next(clock, 100))
    assert outline([("slow.py", b"def one(): pass\n" * 1024)], 100_000) == ""


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(0, 20), min_size=1, max_size=12), st.integers(0, 1500))
def test_the_budget_holds_and_every_cut_is_counted(methods, budget):
    files = [
        (f"f{n}.py", b"class C:\n  pass\n" + b"  def m(self): pass\n" * count)
        for n, count in enumerate(methods)
    ]
    shown = outline(files, budget)

    def cut(noun):
        return sum(map(int, re.findall(rf"(\d+) {noun}", shown)))

    assert len(shown) <= budget
    assert shown or budget < 80
    if shown:
        assert shown.count("\n  ") + cut("symbol") == sum(methods) + len(methods)
        assert shown.count(".py\n  class C") + cut("whole file") == len(methods)


def test_a_long_file_does_not_crowd_out_the_next():
    assert "def good()" in outline([("long.py", b"def one(): pass\n" * 500), GOOD], 400)


@pytest.fixture
def committed(tmp_path):
    def commit(files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        repository = Repository.find(tmp_path, NO_USER_CONFIG)
        repository.git("add", "--all")
        return repository, repository.commit(repository.git.text("write-tree"), [], "First")

    return commit


async def test_only_the_commits_allowed_files_are_outlined(committed, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/link.py").symlink_to("def linked(): pass")
    repository, commit = committed(
        {
            "src/a.py": "def inside(): pass",
            "src/b.go": "package b\nfunc Second() {}\n",
            "src/two\nlines.py": "def odd(): pass",
            "lib/c.py": "def outside(): pass",
        }
    )
    (tmp_path / "src/a.py").write_text("def uncommitted(): pass")
    _, *lines = (await context_for(repository, commit, ["src/**"])).splitlines()
    assert lines == ["src/a.py", "  def inside()", "src/b.go", "  func Second()"]


@pytest.mark.parametrize("allow", [[], ["**"], ["a.py", "**"], ["docs"], ["absent/**"]])
async def test_nothing_is_started_with_nothing_to_outline(committed, monkeypatch, tmp_path, allow):
    repository, commit = committed({"a.py": "def a(): pass", "docs/a.md": "Text"})
    monkeypatch.setattr(own_programs, "command_of", lambda _: ("touch", tmp_path / "started"))
    assert await context_for(repository, commit, allow) == ""
    assert not (tmp_path / "started").exists()


async def test_files_past_the_limits_are_counted_and_not_read(committed):
    files = {f"src/deep/f{n:03}.py": "def f(): pass" for n in range(context.MAX_FILES + 20)}
    files["src/huge.py"] = "def huge(): pass\n#" + "x" * context.MAX_FILE_BYTES
    files["src/near.py"] = "def near(): pass"
    shown = await context_for(*committed(files), ["src"])
    assert ("near()" in shown, "huge()" in shown) == (True, False)
    assert shown.endswith("(Cut for size: 23 whole files.)")


async def test_a_parser_that_dies_costs_only_the_outline(committed, monkeypatch):
    monkeypatch.setattr(
        own_programs, "command_of", lambda _: ("sh", "-c", "echo half; kill -KILL $$")
    )
    assert await context_for(*committed({"a.py": "def a(): pass"}), ["a.py"]) == ""


def test_the_daemon_imports_no_parser():
    program = "import sys, orchestrata.kernel.outline; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False\n"
