import pytest
from msgspec.structs import replace

from orchestrata.domain.issues import Hooks, Issue, IssueRef, TrackerSettings, Workflow
from orchestrata.domain.requests import Intent
from orchestrata.kernel.kernel import Kernel
from orchestrata.server import agent_tools
from orchestrata.trackers.places import Places
from support.user import User


class Site:
    """A user's kernel with no daemon around it, and a workflow in their repository."""

    def __init__(self, user):
        self.user = user
        self.env = user.env | {"PATH": user.env["PATH"] + ":/usr/bin:/bin"}
        self.kernel = Kernel(user.state)
        agent_tools.register(self.kernel)
        self.places = Places(self.kernel, user.home)
        self.clone = f"git clone -q --depth 1 file://{user.repo} ."
        self.workflow = Workflow(
            path=str(user.repo / "WORKFLOW.md"),
            template="",
            tracker=TrackerSettings(kind="folder", folder=str(user.repo)),
            workspace_root=str(user.state / "issues/of-this-workflow"),
        )

    def hooks(self, **hooks):
        self.change(hooks=Hooks(**hooks))

    def change(self, **fields):
        self.workflow = replace(self.workflow, **fields)

    def path(self, identifier="A-1"):
        return self.places.path_for(self.workflow, identifier)

    async def open(self, identifier="A-1", title="A title"):
        issue = Issue(id="1", identifier=identifier, title=title, state="Todo")
        return await self.places.open(self.workflow, issue, self.env)

    async def work(self, identifier="A-1", check="true"):
        place = await self.open(identifier)
        task = await self.kernel.create(
            place.session,
            place.repository,
            self.env,
            Intent("Work", checks=(check,), dirty=place.dirty),
            lambda work: work,
            hooks=self.workflow.hooks,
            issue=IssueRef(
                self.workflow.path, "folder", "1", identifier, "$(false)" + " long" * 20
            ),
        )
        await self.kernel.dispatcher.settled(task.id)
        return self.kernel.stored(task.id)

    async def remove(self, task=None, identifier="A-1"):
        await self.places.remove(self.workflow, identifier, task and task.id, self.env)
        return task and self.kernel.stored(task.id)

    def events(self, task):
        page = self.kernel.services.ledger.events(0, 10_000, task_id=task.id)
        return "\n".join(event for _, event in page)

    async def close(self):
        """The daemon can start after this."""
        if kernel := self.kernel:
            self.kernel = None
            await kernel.dispatcher.suspend()
            await kernel.services.close()


@pytest.fixture
async def site(tmp_path):
    user = User(tmp_path)
    user.commit({"a.txt": "one\n"})
    user.commit({"b.txt": "two\n", ".gitignore": "built/\n*.env\n"})
    site = Site(user)
    yield site
    await site.close()
    if (user.state / "daemon.pid").exists():
        assert "Traceback" not in user.leave()
