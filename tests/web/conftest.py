import pytest

from support.policies import ASK_FIRST, own_policy
from support.team import OBEY
from support.user import User


@pytest.fixture
def user(tmp_path):
    """Its agent runs the first line of its task as a command."""
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    own_policy(user, ASK_FIRST)
    user.agent_with_tools(OBEY)
    yield user
    assert "Traceback" not in user.leave()
