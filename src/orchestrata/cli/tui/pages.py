"""A task's overview and its review, as lines."""

from collections.abc import Iterator

from textual.content import Content

from orchestrata.cli.render import facts, outcome
from orchestrata.cli.roadmaps import roadmap_lines
from orchestrata.cli.tui import looks
from orchestrata.cli.tui.lines import BAR, Line
from orchestrata.domain import diffs
from orchestrata.domain.records import ACTIVE, Task
from orchestrata.domain.text import counted, some, visible
from orchestrata.domain.views import Need, TaskView

_HEADINGS = {
    "question": "The agent asks",
    "review": "It is held for you",
    "stuck": "It has stopped",
}
_SYNTAX: dict[diffs.Style, str] = {
    "": "",
    "keyword": "$text-secondary",
    "string": "$text-success",
    "number": "$text-warning",
    "comment": f"italic {looks.MUTED}",
    "name": "$text-primary",
    "type": "$text-warning",
}
_SIDES = {"added": ("+", "$success"), "removed": ("-", "$error")}
_OUTPUT_LINES = 15


def overview(view: TaskView, card: Task | None) -> Iterator[Line]:
    task = view.task
    for need in view.needs:
        yield from of_need(need)
    said = task.summary if task.status not in ACTIVE and task.summary != task.title else ""
    yield from _section("Summary", said)
    yield from _section("Spec", task.card_spec or "")
    if task.waiting_for == "plan":
        yield from of_roadmap(task)
    else:
        yield from _tree(view)
    for label, value in facts(task, in_full=True):
        if not (label == "reason" and view.needs):
            first, *rest = looks.plain(value).split()
            yield Line(first, looks.plain(f"{label:<10}", looks.MUTED))
            yield from (Line(each, Content(" " * 10)) for each in rest)
    for message in card.messages if card else ():
        yield Line()
        yield Line(looks.dotted([looks.title(message.author, "bold"), message.about]))
        yield from _quoted(message.text) if message.text else ()


def of_need(need: Need) -> Iterator[Line]:
    if approval := need.approval:
        wants = " and a code" if approval.second_factor else ""
        yield Line(looks.title(f"`{approval.action}` needs approval{wants}", "bold $text-warning"))
        yield from _quoted("\n".join(map(visible, approval.detail.split("\n"))), looks.WAITING)
        yield from (Line(looks.title(reason, looks.MUTED)) for reason in need.texts)
        yield Line()
    elif need.kind in _HEADINGS:
        style = looks.BAD if need.kind == "stuck" else looks.WAITING
        yield from _section(_HEADINGS[need.kind], "\n".join(need.texts), style)


def of_roadmap(task: Task) -> Iterator[Line]:
    yield from _section("Roadmap", "\n".join(text for text, _ in roadmap_lines(task, [])))


def of_spec(card: Task) -> Iterator[Line]:
    """With no spec, the card's own text is what gets approved."""
    described = [each.text for each in card.messages if each.about == "description"]
    yield from _section("Spec", card.card_spec or "\n".join(described) or card.title)


def review(view: TaskView, diff: diffs.Diff | None) -> Iterator[Line]:
    """`diff` is None while it is on its way."""
    task = view.task
    yield Line(_verdict(view))
    for reason in (*task.reasons, *task.notices):
        yield Line(looks.title(reason), looks.plain("  ! ", looks.WAITING))
    for check in task.checks:
        mark = looks.plain("  ✓ ", looks.GOOD) if check.passed else looks.plain("  ✗ ", looks.BAD)
        yield Line(looks.title(outcome(check)), mark)
        for text in [] if check.passed else check.output.splitlines()[-_OUTPUT_LINES:]:
            yield Line(looks.plain(text, looks.MUTED), looks.plain(f"    {BAR}", looks.MUTED))
    for label, value in facts(task):
        if label == "criterion":
            yield Line(looks.title(value), looks.plain("  ○ ", looks.MUTED))
    if task.left_out:
        left = f"Saved, but left out of the change: {some(task.left_out, 20)}"
        yield Line(looks.title(left), looks.plain("  ! ", looks.WAITING))
    yield Line()
    if task.commit is None or diff is None:
        yield Line(looks.plain("Reading…" if task.commit else "It has no change.", looks.MUTED))
        return
    added, removed = (sum(getattr(file, side) for file in diff.files) for side in _SIDES)
    commit, files = f"commit {task.commit[:12]}", counted(len(diff.files), "file")
    yield Line(looks.dotted([commit, files, _counts(added, removed)]))
    for file in diff.files:
        yield Line()
        yield from _file(file)


def _verdict(view: TaskView) -> Content:
    if view.task.status in ACTIVE:
        return looks.plain("No verdict yet: it is at work", looks.MUTED)
    if view.task.verified:
        return looks.plain("Verified: its checks ran and passed", f"bold {looks.GOOD}")
    style = looks.BAD if view.row.tone == "bad" else looks.WAITING
    return looks.plain("Unverified", f"bold {style}")


def _file(file: diffs.FileDiff) -> Iterator[Line]:
    name = f"{file.renamed_from} → {file.path}" if file.renamed_from else file.path
    path, counts = looks.plain(visible(name), "bold"), _counts(file.added, file.removed)
    yield Line(looks.dotted([path, counts, *file.notes]), Content(" "), "on $panel")
    digits = len(str(max((n or 0 for x in file.lines for n in (x.old, x.new)), default=0)))
    for line in file.lines:
        mark, colour = _SIDES.get(line.kind, (" ", ""))
        numbers = f" {line.old or '':>{digits}} {line.new or '':>{digits}} "
        parts = [_span(span, colour) for span in line.spans]
        parts += [(f" … and {line.cut:,} more characters", looks.WAITING)] * bool(line.cut)
        text = Content.assemble(*parts)
        yield Line(
            text.stylize(looks.MUTED) if line.kind in ("hunk", "note") else text,
            Content.assemble((numbers, looks.MUTED), (f"{mark} ", colour)),
            f"on {colour} 13%" if colour else "",
        )
    if file.more:
        yield Line(looks.plain(f" {counted(file.more, 'more line')}: e shows more", looks.WAITING))


def _span(span: diffs.Span, colour: str) -> tuple[str, str]:
    ground = f" on {colour} 25%" if span.changed and colour else ""
    text = visible(span.text.replace("\t", "    ").replace("\r", "␍"))
    return text, f"{_SYNTAX[span.style]}{ground}".strip()


def _counts(added: int, removed: int) -> Content:
    return Content.assemble((f"+{added:,}", looks.GOOD), " ", (f"-{removed:,}", looks.BAD))


def _tree(view: TaskView) -> Iterator[Line]:
    depths = {view.task.id: 0}
    for node in view.tree:
        depths[node.id] = depths[node.parent] + 1
        indent = Content("  " * min(depths[node.parent] + node.rank, 8))
        row, name = node.task, looks.title(node.title)
        about = [looks.standing(row), looks.agent(row), row.id] if row else ["not started"]
        mark = looks.sign(row) if row else looks.plain("○ ", looks.MUTED)
        yield Line(looks.dotted([name, *about]), indent + mark)
    if view.tree:
        yield Line()


def _section(heading: str, text: str, style: str = "") -> Iterator[Line]:
    if text.strip():
        yield Line(looks.plain(heading, f"bold {style}".strip()))
        yield from _quoted(text.strip("\n"), style)
        yield Line()


def _quoted(text: str, style: str = "") -> Iterator[Line]:
    """With a bar before each line, so that none can pass for our own."""
    bar = looks.plain(BAR, style or looks.MUTED)
    return (Line(each, bar) for each in looks.plain(text).split(allow_blank=True))
