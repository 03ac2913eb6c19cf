"""Someone other than its author reads a team's change."""

import pytest

from support.team import APPROVE, hire, parts, says

OBJECT = says({"verdict": "request_changes", "summary": "Say heron."})
CODER = "grep -o -m1 'Say heron' >> a.txt || echo first > a.txt"
TEAM = ("--pattern", "router")


def test_a_reviewer_sees_diff_and_evidence_and_its_request_goes_back_to_the_coder(user):
    reviewer = (
        'seen=$(cat); touch b.txt && exit 1; grep -q proof-42 <<<"$seen" || exit 1;'
        f'if grep -q "^+Say heron" <<<"$seen"; then {says(APPROVE)}; else {OBJECT}; fi'
    )
    hire(user, coder=CODER, reviewer=reviewer)
    task = user.intent(*TEAM, check="echo proof-$((6*7))")
    assert (task["status"], user.file_in(task, "a.txt")) == ("resolved", "first\nSay heron")
    said = [event["payload"]["message"]["about"] for event in user.events(task, "message")]
    assert said == ["review: request_changes", "review: approve"]


@pytest.mark.parametrize(
    ("reviewer", "reason", "reviews"),
    [
        (OBJECT, "reviewer asks for changes: Say heron.", 2),
        (f"{says(APPROVE)}; echo is what I will not say", "must end with the JSON", 1),
    ],
    ids=["never content", "unreadable"],
)
def test_rounds_are_bounded_and_an_unreadable_review_is_no_approval(
    user, reviewer, reason, reviews
):
    hire(user, coder=CODER, reviewer=reviewer)
    user.configure(limits={"rounds": 2, "attempts": 1})
    task = user.intent(*TEAM, code=3)
    assert reason in task["reasons"][0]
    assert [part["agent"] for part in parts(user, task).values()].count("reviewer") == reviews


def test_no_agent_reviews_its_own_work(user):
    hire(user, reviewer=f"echo x > a.txt; {says(APPROVE)}")
    task = user.intent(*TEAM)
    assert list(parts(user, task)) == ["task"]
    assert "No agent reviews its own work" in task["notices"][0]


def test_an_evaluators_word_is_an_opinion_and_overrides_no_check(user):
    met, unmet = (says({"criteria": [{"met": m, "why": "I looked."}]}) for m in (True, False))
    evaluator = f"if grep -q second a.txt; then {met}; else {unmet}; fi"
    coder = (
        "if grep -q 'Not met: It is kind'; then echo second > a.txt; else echo first > a.txt; fi"
    )
    hire(user, coder=coder, evaluator=evaluator, reviewer=says(APPROVE))
    shown = user.run("intent", "Do it", *TEAM, "--accept", "It is kind", "--check", "true").stdout
    assert "It is kind (met, in a model's opinion. evaluator: I looked.)" in shown

    hire(user, coder="date +%N > a.txt", evaluator=met, planner=says({"parts": [{"task": "A"}]}))
    user.configure(limits={"rounds": 1, "attempts": 1})
    task = user.intent("--pattern", "subagent", "--accept", "It is kind", check="false", code=3)
    assert (task["verified"], task["acceptance"][0]["status"]) == (False, "unverified")
