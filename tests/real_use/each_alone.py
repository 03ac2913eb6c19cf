"""Every case by itself, with a daemon of its own. `scripts/real-use` runs this, outside CI."""

import pytest
from real_use.journey import Journey
from real_use.test_journeys import CASES


@pytest.mark.parametrize("name", CASES)
def test_alone(tmp_path, name):
    Journey(tmp_path).make_with(CASES[name])
