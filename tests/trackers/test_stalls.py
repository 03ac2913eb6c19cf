"""What counts as an agent's silence, on a clock that the test moves."""

from types import SimpleNamespace

from orchestrata.domain import events
from orchestrata.domain.issues import TrackerSettings, Workflow
from orchestrata.domain.records import Task
from orchestrata.kernel.journal import Journal
from orchestrata.kernel.kernel import Kernel
from orchestrata.trackers.service.activity import STALLED, Activity

WORKFLOW = Workflow(
    path="", template="", tracker=TrackerSettings(kind="", folder=""), workspace_root=""
)
NAMES = "id title branch agent driver base target session_id project project_root checkout"
TASK = Task(**dict.fromkeys((*NAMES.split(), "created", "updated"), "x"))


async def test_neither_a_workers_setup_nor_a_tool_at_work_is_a_stall(tmp_path):
    kernel, clock = Kernel(tmp_path), SimpleNamespace(now=0)
    kernel.services.live["x"] = SimpleNamespace(waits=SimpleNamespace(time=lambda: clock.now))
    activity = Activity(kernel, SimpleNamespace(by_task=lambda: {"x": None}), lambda case: None)
    journal = Journal(kernel.services.ledger, TASK)

    async def is_stopped_after(*told):
        await journal.record(*told, summary="")
        await activity.stop_stalled(WORKFLOW)
        clock.now += WORKFLOW.stall_seconds + 1
        await activity.stop_stalled(WORKFLOW)
        return kernel.stored("x").reasons == (STALLED,)

    with journal.stage("setup"):
        assert not await is_stopped_after()
    with journal.stage("execute"):
        assert not await is_stopped_after(events.ToolCall("1", "Bash", "make"))
        assert await is_stopped_after(events.ToolResult("1", True, ""))
    activity.close()
    await kernel.services.close()
