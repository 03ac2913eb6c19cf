import pytest

from support.user import User


@pytest.fixture
def newcomer(tmp_path):
    """A user whose repository has no commit yet."""
    user = User(tmp_path)
    yield user
    assert "Traceback" not in user.leave()


@pytest.fixture
def user(newcomer):
    newcomer.commit({"a.txt": "one\n", "b.txt": "two\n"})
    return newcomer
