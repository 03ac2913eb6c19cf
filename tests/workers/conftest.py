import pytest

from support.fleet import Machine, join
from support.redis import RedisServer
from support.user import User


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis", password="the-password-of-redis") as server:
        yield server


@pytest.fixture
def user(tmp_path, redis):
    """Their default agent, `far`, is any worker's default."""
    user = User(tmp_path / "user")
    user.commit({"a.txt": "one\n"})
    join(user, redis)
    user.configure(agents={"far": {"kind": "fleet"}}, default_agent="far")
    yield user
    assert "Traceback" not in user.leave()


@pytest.fixture
def machine(tmp_path, redis):
    made = []

    def make(name, **fleet):
        made.append(Machine(tmp_path / name, redis, **fleet))
        return made[-1]

    yield make
    started = [each for each in made if each.process]
    for each in started:
        if each.process.returncode is None:
            each.end()
    for each in started:
        assert "Traceback" not in each.log
