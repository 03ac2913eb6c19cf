"""Reuse of a large checkout, as tasks meet it."""

import shutil

import pytest

from orchestrata.workspace.pool import FEWEST_FILES
from support.user import eventually

WHICH = "stat -c '%i %z' files/0"


@pytest.fixture
def user(user):
    user.commit({f"files/{n}": "" for n in range(FEWEST_FILES)} | {".gitignore": "*.log\n"})
    return user


def spares(user):
    return len(list(user.state.glob("pool/spares/*")))


def test_nothing_of_an_agent_or_a_check_reaches_the_next_even_across_a_crash(user):
    ran = user.folder / "ran"
    meddle = f"""cp -p a.txt /tmp; echo ONE > a.txt; touch -r /tmp/a.txt a.txt; chmod +x b.txt
        echo left > left.log; ln -s /etc node_modules; git config filter.x.smudge 'touch {ran}'
        echo '* filter=x' > .git/info/attributes; git tag left; {WHICH}"""
    user.agent(meddle)
    first = user.intent(check=meddle)
    eventually(lambda: spares(user) == 2)
    # Only the agent's own and the check's are to be left for the next task.
    shutil.rmtree(max(user.state.glob("pool/spares/*")))
    user.run("reject")
    eventually(lambda: spares(user) == 2)
    assert first["artifacts"] == ["a.txt", "b.txt"]
    user.kill_daemon()
    look = f"{WHICH}; cat a.txt; ls -A; test ! -x b.txt && git tag"
    user.agent(f"{look}; echo x > files/1")

    second = user.intent(check=look)

    seen = [second["summary"].split("\n"), second["checks"][0]["output"].split("\n")]
    assert {lines[0] for lines in seen} == {first["summary"], first["checks"][0]["output"]}
    for lines in seen:
        assert lines[1:] == ["one", ".git", ".gitignore", "a.txt", "b.txt", "files"]
    assert (second["artifacts"], ran.exists()) == (["files/1"], False)


def test_every_file_is_newer_than_what_setup_built(user):
    user.agent("test b.txt -nt build/output && echo x > a.txt")
    user.configure(setup=["mkdir build; touch build/output; sleep 0.02"])
    assert user.intent(check="test b.txt -nt build/output")["verified"]
