import contextlib

import pytest
from faults.trial import Saboteur, Trial

from support.user import User


@pytest.fixture(scope="session")
def saboteur():
    with contextlib.closing(Saboteur()) as saboteur:
        yield saboteur


@pytest.fixture
def trial(saboteur, tmp_path):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    yield (trial := Trial(saboteur, user))
    trial.stop()
