import pytest

from orchestrata.trackers.registry import tracker_for
from support.github import MockGitHub


@pytest.fixture
def github(tmp_path):
    with MockGitHub(tmp_path) as github:
        yield github


@pytest.fixture
async def tracker(github):
    tracker = tracker_for(github.settings, github.env)
    yield tracker
    await tracker.close()
