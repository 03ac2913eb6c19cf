"""Everything that a running harness asks of the kernel. A worker relays it to its coordinator."""

import contextlib
from typing import NamedTuple

import msgspec

from orchestrata.config.launch import ShellGuard
from orchestrata.kernel import prompt
from orchestrata.kernel.agents.budget import TaskBudget
from orchestrata.kernel.outline.context import context_for
from orchestrata.kernel.permissions.authority import Denied
from orchestrata.kernel.running.live import LiveRun
from orchestrata.kernel.tools.protocol import Toolbox
from orchestrata.kernel.tools.toolbox import RunToolbox
from orchestrata.sandbox.clock import Clock


class Prompts(NamedTuple):
    """`whole` stands by itself, and `follow_up` is for a conversation that can be resumed."""

    whole: str
    follow_up: str


class Oversight:
    def __init__(self, live: LiveRun) -> None:
        self.live = live
        self.shell: ShellGuard = live.authority.shell
        self.may_edit = live.authority.offers("edit")
        self.budget = TaskBudget(live.job, live.journal)
        self.tools: Toolbox = RunToolbox(live)

    async def prompts(self, interrupted: bool) -> Prompts:
        job, tools = self.live.job, self.live.authority.usable_tools()
        brief = job.brief
        context = await context_for(job.repository, self.live.journal.task.base, brief.intent.allow)
        whole = prompt.whole_prompt(job, tools, interrupted=interrupted, context=context)
        return Prompts(whole, whole if interrupted or not brief.feedback else brief.feedback)

    def timed_by(self, clock: Clock) -> contextlib.AbstractContextManager[None]:
        """The clock stands still while the run waits for someone else."""
        return self.live.waits.timed_by(clock)

    async def ask(self, question: str) -> str:
        arguments = msgspec.json.encode({"question": question}).decode()
        return await self.refusal("ask_human", arguments) or await self.live.questions.ask(question)

    async def permit(self, command: str) -> str | None:
        return await self.refusal("shell", command)

    async def refusal(self, tool: str, detail: str) -> str | None:
        try:
            await self.live.authority.require(tool, detail)
        except Denied as denied:
            return str(denied)
        return None
