"""A bench that runs one turn of a driver in the real sandbox, as the kernel does."""

import asyncio
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from orchestrata.config.defaults import built_in
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import PLACEHOLDER_KEY, Turn
from orchestrata.config.settings import Agent, Limits
from orchestrata.drivers.base import Reply
from orchestrata.drivers.masking import with_launch
from orchestrata.drivers.registry import driver_for
from orchestrata.kernel.permissions.restrictions import clear_home
from orchestrata.kernel.tools.outlet import SHIM, serve_tools, shim_files
from orchestrata.models.grant import local_url
from orchestrata.models.rates import Tokens
from orchestrata.sandbox.process import confine
from orchestrata.sandbox.profile import Mount, Profile
from orchestrata.sandbox.toolchain import find_toolchain
from support.model import Call, Say, ScriptedModel
from support.user import TOOL_PATH, installed

PROGRAMS = Path(__file__).with_name("programs")
PYTHON = os.path.realpath(sys.executable)
HOME = Path("/home/agent")
MODEL_PORT, TOOLS_PORT = 4100, 4101
ANSWER = "Neither: use Tokyo."
REFUSAL = "The word taboo is not allowed."
OWN_PROGRAMS = {"command": "model_agent.py", "acp": "acp_agent.py"}
KINDS = (*HARNESSES, *OWN_PROGRAMS)


@dataclass
class Outcome:
    """What a turn gave. It is also the turn's listener, and its toolbox."""

    model: ScriptedModel
    reply: Reply | None = None
    conversation: str | None = None
    events: list = field(default_factory=list)
    reported: Tokens = field(default_factory=Tokens)
    asked: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    used: list = field(default_factory=list)

    async def emit(self, activity):
        self.events.append(activity)

    async def remember(self, conversation):
        self.conversation = conversation

    async def spent(self, model, tokens):
        self.reported += tokens

    async def ask(self, question):
        self.asked.append(question)
        if "never" in question:
            await asyncio.Future()
        return ANSWER

    async def permit(self, command):
        self.commands.append(command)
        return REFUSAL if "taboo" in command else None

    def listing(self):
        schema = {"type": "object", "properties": {"question": {"type": "string"}}}
        return [{"name": "ask_human", "description": "Ask the user.", "inputSchema": schema}]

    async def call(self, name, arguments):
        self.used.append(name)
        return await self.ask(arguments["question"])

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def heard(self):
        """Everything that the model was sent in its last call."""
        return self.model.requests[-1].text


def own_calls(kind, folder):
    """A call that writes a file, one that starts a subagent, and that subagent's last step."""

    def write(name):
        tool, key = {
            "claude": ("Write", "file_path"),
            "kimi": ("Write", "path"),
            "gemini": ("write_file", "file_path"),
        }.get(kind, ("write", "filePath"))
        return Call(tool, {key: str(folder / name), "content": "hi\n"})

    job = {"description": "Help", "prompt": "Help."}
    if kind == "gemini":
        start = Call("invoke_agent", {"agent_name": "generalist", "prompt": "Help."})
        return write, start, Call("complete_task", {"result": {"response": "Helped."}})
    if kind in ("claude", "kimi"):
        return write, Call("Agent", job), Say("Helped. " * 40)
    return write, Call("task", job | {"subagent_type": "general"}), Say("Helped.")


class Bench:
    """`workspace` and `home` last from turn to turn. `user_home` is never in the sandbox."""

    def __init__(self, kind, folder):
        self.kind = kind
        self.driver = driver_for(kind)
        self.workspace = folder / "my project.v2"
        self.home = folder / "scratch"
        self.user_home = folder / "user"
        for each in (self.workspace, self.home, self.user_home):
            each.mkdir()
        known = HARNESSES.get(kind)
        self.command = (installed(kind),) if known else self.program(OWN_PROGRAMS[kind])
        self.provider = known.provider if known else "ollama"
        self._default_models = (known and known.models) or {}
        path = f"{TOOL_PATH}:{os.environ['PATH']}"
        self.toolchain = find_toolchain({"PATH": path}, self.user_home, self.workspace)

    def program(self, name, *arguments):
        return (PYTHON, "-EsB", str(PROGRAMS / name), *arguments)

    def write(self, files, folder=None):
        for name, text in files.items():
            path = (folder or self.workspace) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    async def run(self, *steps, model=None, alter=None, stop=None, **fields):
        """`alter` rewrites the launch. `stop` is a future whose result kills the sandbox."""
        turn = self._turn(model, **fields)
        launch = self.driver.launch(turn)
        launch = alter(launch) if alter else launch
        if turn.shell != "free":
            clear_home(self.home, launch.kept)
        with ScriptedModel(steps, key=PLACEHOLDER_KEY) as scripted:
            self.latest = outcome = Outcome(scripted)
            profile = with_launch(self._profile(turn), launch)
            async with (
                confine(profile, launch.argv) as sandbox,
                serve_tools(sandbox.listeners[TOOLS_PORT], "token", outcome),
            ):
                scripted.serve(sandbox.listeners[MODEL_PORT])
                talk = self.driver.converse(turn, sandbox.pipe, outcome)
                try:
                    outcome.reply = await sandbox.bounded(talk, *([stop] if stop else []))
                finally:
                    print(sandbox.pipe.stderr, file=sys.stderr)
        return outcome

    def _turn(self, model, prompt="Do the task.", **fields):
        api = built_in().providers[self.provider].api
        model = model or self._default_models.get(self.provider) or None
        return Turn(
            agent=Agent(self.kind, model, self.provider, self.command),
            prompt=prompt,
            cwd=self.workspace,
            home=HOME,
            model_url=local_url(api, MODEL_PORT),
            api=api,
            project_file=self._project_file,
            user_home=self.user_home,
            **{"mcp": str(SHIM)} | fields,
        )

    def _project_file(self, name):
        path = self.workspace / name
        return path.read_text() if path.is_file() else None

    def _profile(self, turn):
        return Profile(
            cwd=turn.cwd,
            home=HOME,
            env={**self.toolchain.env, "ORCHESTRATA_MODEL_URL": turn.model_url},
            mounts=(
                Mount(self.workspace, self.workspace, writable=True),
                Mount(self.home, HOME, writable=True),
                Mount(PROGRAMS, PROGRAMS),
            ),
            exposed=self.toolchain.exposed,
            files=shim_files("token", TOOLS_PORT),
            ports=(MODEL_PORT, TOOLS_PORT),
            limits=Limits(timeout=120),
            host_path=os.environ["PATH"],
        )
