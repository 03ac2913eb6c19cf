import pytest

from orchestrata.config.files import PROJECT_FILE
from orchestrata.config.load import load


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def configure(tmp_path, checkout):
    """Write the user's and the project's file, where given, and load them."""

    def write_and_load(user=None, project=None, trusted=()):
        for file, text in ((tmp_path / "config.yaml", user), (checkout / PROJECT_FILE, project)):
            if text is not None:
                file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "config.yaml", checkout, trusted)

    return write_and_load
