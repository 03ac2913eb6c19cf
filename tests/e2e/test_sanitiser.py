"""Real harnesses and `direct` behind the sanitiser, and `direct` in a small window."""

import re

import pytest

from support.free import KEY, SECRET, all_sent, provide
from support.model import Say, ScriptedModel, Shell


@pytest.mark.parametrize(("kind", "provider"), [("claude", "anthropic"), ("codex", "openai")])
def test_a_harness_works_with_values_that_its_provider_never_sees(user, kind, provider):
    def steps():
        yield Shell("cat deploy.txt")
        names = re.search(r"token (SECRET_\w{12}) for (EMAIL_\w{12})", model.requests[-1].text)
        yield Shell(f"echo {names[1]} {names[2]} > copy.txt")

    user.commit({"deploy.txt": f"token {SECRET} for ada@acme.io\n"})
    with ScriptedModel(steps(), key=KEY) as model:
        user.harness(kind, model)
        user.configure(providers={provider: {"sanitise": True}})
        task = user.intent()
    assert user.file_in(task, "copy.txt") == f"{SECRET} ada@acme.io"
    assert not any(each in all_sent(model) for each in (SECRET, "acme.io", str(user.home)))


def test_only_a_free_model_is_sanitised_unless_the_provider_says_otherwise(user):
    def steps():
        while True:
            yield Say(re.search(r"Mail (\S+) now", model.requests[-1].text)[1] + " it is")

    with ScriptedModel(steps(), key=KEY) as model:
        provide(user, "own", model, api="gemini", base_url=model.url)
        user.configure(agents={"one": {"kind": "direct", "provider": "own", "model": "small"}})
        for settings, hidden in (({}, False), ({"free": True}, True), ({"sanitise": False}, False)):
            user.configuration["providers"]["own"] |= settings
            user.configure()
            task = user.intent("--read-only", text="Mail ada@acme.io now", check=None)
            assert task["summary"] == "ada@acme.io it is"
            assert ("acme.io" not in model.requests[-1].text) == hidden


def test_direct_condenses_its_earlier_answer_without_leaving_its_provider(user):
    steps = [Say("heron " * 3000), Say("It was about herons."), Say("Nine.")]
    with ScriptedModel(steps, key=KEY) as model, ScriptedModel() as elsewhere:
        provide(user, "own", model, models={"small": {"window": 9000}})
        provide(user, "openai", elsewhere)
        user.configure(agents={"one": {"kind": "direct", "provider": "own", "model": "small"}})
        user.commit({"AGENTS.md": "Be kind. " * 1000})
        user.intent("--read-only", text="What flies?", check=None)
        task = user.json("respond", "How many?")

    question, summary, feedback = (turn["content"] for turn in model.requests[-1].body["messages"])
    assert "What flies?" in question and summary.endswith("It was about herons.")
    assert "How many?" in feedback and task["summary"] == "Nine."
    assert "compacted" in user.said(task) and not elsewhere.requests
    assert task["usage"]["output_tokens"] == model.output_tokens
