import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orchestrata.domain.issues import Blocker, Issue, TrackerSettings, Workflow
from orchestrata.trackers.workflow.errors import WorkflowError
from orchestrata.trackers.workflow.prompt import render

ISSUE = Issue(
    id="1",
    identifier="A-1",
    title="Fix it",
    state="Todo",
    labels=("bug", "ui"),
    blocked_by=(Blocker("2", "A-2", None),),
)


def rendered(template, issue=ISSUE, attempt=None):
    tracker = TrackerSettings(kind="folder", folder=".")
    workflow = Workflow(
        path="W.md", template=template, template_line=10, tracker=tracker, workspace_root="."
    )
    return render(workflow, issue, attempt)


def test_the_issue_and_the_attempt_are_rendered():
    template = "{% if attempt %}#{{ attempt }} {% endif %}{{ issue.title }}{{ issue.url }}"
    assert (rendered(template), rendered(template, attempt=2)) == ("Fix it", "#2 Fix it")
    assert rendered("{% for b in issue.blocked_by %}{{ b.identifier }}{% endfor %}") == "A-2"
    assert rendered("{{ issue.description | default: 'None' | upcase }}") == "NONE"
    assert rendered("") == "A-1: Fix it"


def test_labels_print_with_commas_and_are_still_a_list():
    template = (
        "{{ issue.labels }};{{ issue.labels | join: '+' }};{{ issue.labels.size }};"
        "{{ issue.labels | reverse | first }};{{ issue.labels[0] }};"
        "{% if issue.labels contains 'ui' %}y{% endif %}"
        "{% for l in issue.labels %}{{ l }}{% endfor %}"
    )
    assert rendered(template) == "bug, ui;bug+ui;2;ui;bug;ybugui"
    none = replace(ISSUE, labels=())
    assert rendered("{% if issue.labels == empty %}none{% endif %}", none) == "none"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["{{ x }}", "{% include 'a' %}", "{%", "<&'", "$A", "\n", "é"])))
def test_an_issues_text_comes_out_as_it_went_in(pieces):
    text = "".join(pieces)
    issue = replace(ISSUE, title=text, description=text)
    template = "[{{ issue.title }}{% capture d %}{{ issue.description }}{% endcapture %}{{ d }}]"
    assert rendered(template, issue) == f"[{text}{text}]"


@pytest.mark.parametrize(
    ("template", "start"),
    [
        ("a\n{{ isue.title }}", "render_error: W.md, line 11"),
        ("a\n\n{% if issue.nothing %}x{% endif %}", "render_error: W.md, line 12"),
        ("a\n{{ issue.title | shout }}", "render_error: W.md, line 11"),
        ("{{ issue.title.__class__ }}", "render_error: W.md, line 10"),
        ("{% if attempt %}Again{% endif %}", "render_error: W.md, line 10"),
        ("a\n{% nonsense %}", "parse_error: W.md, line 11"),
        ("a\n{% if attempt %}\nb", "parse_error: W.md, line 1[12]"),
        ("a\n{% include 'a.txt' %}", "parse_error: W.md, line 11"),
        ("a\n{% liquid\nrender 'a.txt' %}", "parse_error: W.md, line 1[12]"),
        ("{% for a in (1..200) %}{% for b in (1..200) %}x{% endfor %}{% endfor %}", "render_error"),
        ("{% tablerow a in (1..20000) %}x{% endtablerow %}", "render_error"),
        ("{% for a in (1..9000) %}" + "x" * 200 + "{% endfor %}", "render_error"),
        ("{{ (1..20000) | join | size }}", "render_error"),
        ("{{ 'a'" + " | replace: 'a', 'aaaaaaaaaa'" * 7 + " | size }}", "render_error"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_or_costly_template_fails_with_its_place(template, start):
    with pytest.raises(WorkflowError, match=f"^template_{start}"):
        rendered(template)
