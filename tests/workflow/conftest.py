import pytest

from orchestrata.kernel.services import Services
from orchestrata.trackers.workflow.source import WorkflowSource
from support.user import User


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    yield user
    if (user.state / "daemon.pid").exists():
        assert "Traceback" not in user.leave()


@pytest.fixture
async def serve(user):
    """Writes WORKFLOW.md, if given its text, and loads it."""
    services = Services(user.state)

    async def serve(text=None, *, named=True):
        if text is not None:
            user.write({"WORKFLOW.md": text})
        source = WorkflowSource(services, user.repo / "WORKFLOW.md", user.env, named=named)
        await source.load()
        return source

    yield serve
    await services.close()


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "bin")}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "WORKFLOW.md"


@pytest.fixture
def read(file, env):
    """Reads a file with that front matter and prompt."""
    from orchestrata.trackers.workflow.document import read_texts
    from orchestrata.trackers.workflow.draft import draft_of
    from orchestrata.trackers.workflow.project import once_trusted

    def read(front=None, prompt="Do it.", **variables):
        if front is not None:
            file.write_text(f"---\n{front}\n---\n{prompt}\n")
        return draft_of(read_texts(file), once_trusted(None, env), env | variables)

    return read
