import contextlib
import json
from types import SimpleNamespace

import pytest
from e2e.conftest import newcomer, user

from orchestrata.client import Client
from support.user import User

__all__ = ["newcomer", "user"]

TOKEN = "ghp_" + "a1B2" * 9
ODD = 'docs/it\'s "é" $x}) DETACH DELETE n.md'
SCRIPT = f"""
case "$(cat)" in
*"Parse dates"*) echo "try $ORCHESTRATA_ATTEMPT" > src/dates.py; echo Reads ISO dates;;
*"Odd names"*) mkdir -p docs src-old; echo x > src-old/x.py; echo x > src/dates.py
    echo x > "$(cat odd)"; printf 'Red \\033[31m {TOKEN}';;
*"Write the helper"*) echo x > src/helper.py;;
*"Undo it"*) rm -f scrap.txt; echo x > kept.txt;;
*"Make scrap"*) echo x > scrap.txt;;
*"Hand over"*) tool delegate agent=child task="Write the helper";;
*"Look back"*) tool why_changed path="$PWD/src" > seen; tool why_changed path=dates.py >> seen
    tool why_changed path=.env:1 >> seen; tool why_changed path=../other >> seen; true;;
*) mkdir -p src; echo x > src/dates.py;;
esac
"""


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Two projects with a past. Tests may add to the second."""
    user = User(tmp_path_factory.mktemp("graph"))
    user.commit({"src/dates.py": "", "README.md": "", "odd": ODD, ".gitignore": ".env"})
    user.write({".env": ""})
    user.agent("echo x > src/helper.py", "child")
    user.agent_with_tools(SCRIPT)
    other = user.home / "other"
    user.git("clone", "-q", user.repo, other)
    elsewhere = user.intent(text="Another project's secret", cwd=other)
    dates = user.intent(text="Parse dates\n\nBilling needs UTC.", check="grep -qv 1 src/dates.py")
    user.run("respond", "Keep the old name", "--task", dates["id"])
    dates = user.json("approve", dates["id"])
    odd = user.intent(text="Odd names ' }) //", check=None, code=5)
    parent = user.json("reject", user.intent(text="Hand over")["id"])
    looking = user.intent(text="Look back")
    *answers, refusal = user.file_in(looking, "seen").splitlines()
    yield SimpleNamespace(
        user=user,
        other=other,
        odd_path=ODD,
        token=TOKEN,
        answers=list(map(json.loads, answers)),
        refusal=refusal,
        elsewhere=elsewhere["id"],
        dates=dates["id"],
        odd=odd["id"],
        parent=parent["id"],
        looking=looking["id"],
        commit=dates["commit"],
    )
    assert "Traceback" not in user.leave()


@pytest.fixture
def client(world):
    with contextlib.closing(Client.open(str(world.user.repo), world.user.env)) as client:
        yield client
