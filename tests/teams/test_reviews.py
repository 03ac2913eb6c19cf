"""Someone other than its author reads a team's change."""

from support.caller import CALL, provide
from support.model import Fail, ScriptedModel
from support.team import APPROVE, finished_runs, hire, parts, release, says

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

    # Rounds are bounded.
    hire(user, coder=CODER, reviewer=OBJECT)
    user.configure(limits={"rounds": 2, "attempts": 1})
    task = user.intent(*TEAM, code=3)
    assert "reviewer asks for changes: Say heron." in task["reasons"][0]
    assert [part["agent"] for part in parts(user, task).values()].count("reviewer") == 2


def test_an_unreadable_review_is_no_approval_and_no_agent_reviews_its_own_work(user):
    reviewer = f"{says(APPROVE)}; test -e {user.bin}/go || echo is what I will not say"
    hire(user, coder=CODER, reviewer=reviewer)
    user.configure(limits={"attempts": 1})
    task = user.intent(*TEAM, check=None, code=3)
    assert "must end with the JSON" in task["reasons"][0]

    # The coder is not troubled with that, and an approval holds until the work changes.
    release(user, "go")
    user.run("resume", code=5)
    user.run("cancel")
    user.run("resume", code=5)
    assert finished_runs(user, task) == {"task": 1, "review-1.1/by-reviewer": 2}
    user.run("respond", "Say heron", code=5)
    assert list(parts(user, task))[2:] == ["mend-0.1", "review-2.1/by-reviewer"]

    hire(user, reviewer=f"echo x > a.txt; {says(APPROVE)}")
    task = user.intent(*TEAM, "--agent", "reviewer")
    assert list(parts(user, task)) == ["task"]
    assert "No agent reviews its own work" in task["notices"][0]

    # Nor as a fallback. And a reviewer that could never run is found before any spending.
    hire(user, coder=f"echo x > a.txt; {says(APPROVE)}")
    with ScriptedModel([Fail(402, "Add credit.")]) as model:
        provide(user, own=model)
        user.agent(f"{CALL}; call", "reviewer", role="reviewer", provider="own", fallback="coder")
        task = user.intent(*TEAM, "--agent", "coder", code=3)
    assert "`coder` cannot take over. No agent reviews" in task["reasons"][0]
    user.configure(agents={"reviewer": {"kind": "codex", "role": "reviewer"}})
    assert "`reviewer` needs $OPENAI" in user.error("intent", "Do it", *TEAM, "--agent", "coder")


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
