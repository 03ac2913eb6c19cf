import pytest
from e2e.conftest import newcomer, user

from support.irc import Network

__all__ = ["newcomer", "user"]


@pytest.fixture(scope="module")
def _ngircd(tmp_path_factory):
    accounts = ["alice", "bob", "kimi", "orchestra"]
    with Network(tmp_path_factory.mktemp("ngircd"), "ngircd", accounts) as network:
        yield network


@pytest.fixture
def ngircd(_ngircd):
    yield _ngircd
    _ngircd.clear()
