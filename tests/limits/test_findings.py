"""What fuzzing has found, and the rest of each kind. Without its guard, a slow one never ends."""

import shlex
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from targets import load

from orchestrata.config.document import parse
from orchestrata.config.globs import matcher, normalised
from orchestrata.config.instructions import project_files
from orchestrata.config.layer import read_layer
from orchestrata.config.overlay import located
from orchestrata.config.settings import Settings
from orchestrata.domain import bodies
from orchestrata.domain.errors import OrchestrataError, UsageError
from orchestrata.domain.issues import TrackerSettings, Workflow
from orchestrata.domain.shell_words import words_of
from orchestrata.drivers import memory_bound
from orchestrata.kernel.tasks.cleanup import repository_of
from orchestrata.trackers.workflow.template import filled
from orchestrata.workspace import review
from support.user import User


@pytest.mark.parametrize("count", [b"-10", b"1" + b"0" * 400], ids=["negative", "vast"])
@pytest.mark.parametrize("name", ["claude", "codex", "acp"])
def test_a_harness_reports_no_tokens_that_cannot_be_counted(name, count, tmp_path):
    target, (seed, *_) = load(name, tmp_path)
    assert b'okens": 10' in seed
    target(seed.replace(b'okens": 10', b'okens": ' + count))


def test_a_check_reports_no_more_tests_than_can_be_counted(tmp_path):
    load("reports", tmp_path)[0](b"Ran %d tests in 0.1s" % 10**400)


@pytest.mark.parametrize(
    "template", ["{" * 900_000, "{{" + " " * 900_000 + "{% a %}", "{% raw %}" * 100_000], ids=len
)
def test_a_prompt_with_an_opening_that_is_never_closed(template, tmp_path):
    with pytest.raises(UsageError, match=r"line 2: expected .* end of file"):
        filled(workflow(tmp_path, f"\n{template}"), {})


def test_raw_text_may_hold_an_opening(tmp_path):
    assert filled(workflow(tmp_path, "{% raw %}{{ {%{%- endraw %}"), {}) == "{{ {%"


def workflow(folder, template):
    tracker = TrackerSettings(kind="folder", folder=folder)
    return Workflow(path=folder, tracker=tracker, workspace_root=folder, template=template)


def test_a_pattern_of_many_stars_is_matched_without_backtracking():
    stars = matcher(["*a" * 30 + "b", "**/" * 30 + "c"])
    assert stars.matches("a" * 200) == stars.matches("d/" * 200) == set()
    assert (stars.matches("a" * 200 + "b"), stars.matches("d\udcff/" * 200 + "c")) == ({0}, {1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"a: &a [{'x,' * 999}]\nb: [{'*a,' * 999}]", "too many values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 999}]", "too many values"),
        ("0: &0 x\n" + "".join(f"{n + 1}: &{n + 1} [*{n}]\n" for n in range(99)), "too deeply"),
    ],
    ids=["wide", "long", "deep"],
)
def test_an_alias_counts_as_all_that_it_stands_for(text, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        parse(tmp_path, text.encode())


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ab '\"\\\n\t#\x0b", max_size=12))
def test_a_command_is_split_as_shlex_splits_it(command):
    def outcome(split):
        try:
            return split(command)
        except ValueError:
            return None

    assert outcome(words_of) == outcome(shlex.split)


def test_codex_may_report_a_command_of_megabytes(tmp_path):
    target, (seed, *_) = load("codex", tmp_path)
    target(seed.replace(b"rm a", b"a" * 8_000_000))


@pytest.mark.parametrize("pattern", ["/a\0/b", "/a" * 100_000], ids=len)
def test_a_pattern_is_vetted_before_any_folder_is_looked_up(pattern):
    with pytest.raises(UsageError, match="An --allow pattern"):
        normalised(pattern, "/project")


def test_a_makefile_of_endless_rules_or_vast_variables(tmp_path):
    target, _ = load("recipes", tmp_path)
    target(b"test: a0\n" + b"".join(b"a%d: a%d\n" % (n, n + 1) for n in range(400)))
    target(b" " * 250_000)
    tracemalloc.start()
    target(b"A = %b\ntest:\n\techo %b" % (b"a" * 10_000, b"$(A)" * 10_000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * 2**20


def test_a_bad_host_is_not_repeated(tmp_path):
    root = parse(tmp_path, b"sandbox: {egress: ['https://me:hunter2@example.com']}")
    with pytest.raises(UsageError, match="It is a URL") as raised:
        read_layer(root, Settings())
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "opening", "message"),
    [
        ("claude", 1, '{"type":"assistant","message":{"id":"%d","content":"","usage":{}}}'),
        ("codex", 3, '{"method":"turn/started","params":{"threadId":"%d","turn":{"status":""}}}'),
        (
            "acp",
            2,
            '{"method":"session/update","params":{"update":'
            '{"sessionUpdate":"tool_call","toolCallId":"%d"}}}',
        ),
    ],
    ids=["claude", "codex", "acp"],
)
def test_a_harness_cannot_have_ids_kept_without_end(name, opening, message, tmp_path, monkeypatch):
    monkeypatch.setattr(memory_bound, "MAX_HELD_BYTES", 10_000)
    target, (seed, *_) = load(name, tmp_path)
    lines = seed.splitlines()

    def reply(ids):
        more = [message.encode() % each for each in ids]
        return target(b"\n".join([*lines[:opening], *more, *lines[opening:]])).failure or ""

    assert "unfinished calls" in reply(range(100))
    assert "unfinished calls" not in reply([1] * 100)


async def test_a_diff_that_is_too_large_to_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "MAX_DIFF_BYTES", 1024)
    user = User(tmp_path)
    _, small, large = (user.commit({"a": text}) for text in ("1\n", "2\n", "3\n" * 1000))
    repository = await repository_of(str(user.repo), user.env)

    assert review.diff(repository, small).endswith("-1\n+2\n")
    with pytest.raises(OrchestrataError, match=f"limit is 1 KiB. .*git show {large[:12]}"):
        review.diff(repository, large)


async def test_a_reply_that_never_ends():
    async def endless():
        while True:
            yield bytes(2**20)

    assert await bodies.whole(endless()) is None


@pytest.mark.parametrize(("chars", "most"), [(1, 2_000), (1_000_000, 5)])
def test_instructions_that_import_without_end(chars, most, tmp_path):
    imports, text = " ".join(f"@{n}" for n in range(3_000)), "a" * chars
    turn = SimpleNamespace(cwd=tmp_path, project_file=lambda name: imports if name == "A" else text)
    assert len(project_files(turn, "A")) == most


def test_a_version_with_more_digits_than_python_converts(tmp_path):
    target, (seed,) = load("acp", tmp_path)
    assert target(seed.replace(b"99.1.0", b"9" * 5_000)).failure is None


def test_a_workflow_path_with_a_nul():
    with pytest.raises(UsageError, match="NUL"):
        located(Path("a\0b/WORKFLOW.md"))
