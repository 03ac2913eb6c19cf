"""What a scripted model can be told to do, and how each step becomes a call of an offered tool."""

import json
import re
from dataclasses import dataclass, field

# Codex hands a command back unfinished after this long. It is the longest wait that it accepts.
CODEX_WAIT_MS = 30_000


@dataclass(frozen=True)
class Say:
    """Answer with text, which ends the harness's turn. A stream has it in pieces of `size`."""

    text: str
    size: int | None = None

    @property
    def pieces(self):
        if self.size is None:
            return [self.text]
        return [self.text[n : n + self.size] for n in range(0, len(self.text), self.size)]


@dataclass(frozen=True)
class Shell:
    """Run a command with whichever shell tool the request offers."""

    command: str


@dataclass(frozen=True)
class Call:
    """Call a tool by name. `arguments` is a dict, or text for a tool that takes free text."""

    tool: str
    arguments: dict | str


@dataclass(frozen=True)
class Use:
    """Call one of Orchestrata's tools, under whatever name the harness offers it."""

    tool: str
    arguments: dict


@dataclass(frozen=True)
class Ask:
    """Ask the user, with the harness's own question tool if it has one, else with `ask_human`."""

    question: str
    options: tuple[str, ...] = ("Yes", "No")


@dataclass(frozen=True)
class Fail:
    """Answer with the vendor's error. Every retry of the call gets it too, or `times` in all.

    `fields` are added to the error object, and `headers` to the reply.
    """

    status: int
    message: str = "The scripted model failed."
    times: int | None = None
    retry_after: int | None = None
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Hang:
    """Send nothing until the server closes."""


def offered_tools(body):
    """The name of each tool in a request, with its namespace if it has one."""
    items = body.get("input")
    added = [item for item in items if "tools" in item] if isinstance(items, list) else []
    offered = {}
    for holder in [body, *added]:
        for tool in holder.get("tools") or []:
            if tool.get("type") == "namespace":
                offered.update({inner["name"]: tool["name"] for inner in tool["tools"]})
            elif "functionDeclarations" in tool:
                offered.update({inner["name"]: None for inner in tool["functionDeclarations"]})
            else:
                offered[tool.get("function", tool).get("name", tool.get("type"))] = None
    return offered


def resolve(step, offered):
    """A `Shell`, `Use` or `Ask` as the `Call` that this harness understands; others unchanged."""
    match step:
        case Shell(command):
            calls = _shell_calls(command)
        case Ask(question, options):
            listed = "\n- ".join([question, *options])
            ours = _our_calls("ask_human", {"question": listed}, offered)
            calls = [*_question_calls(question, options), *ours]
        case Use(tool, arguments):
            calls = _our_calls(tool, arguments, offered)
        case _:
            return step
    for call in calls:
        if call.tool in offered:
            return call
    raise LookupError(f"No tool for {step} among {sorted(offered)}.")


def _our_calls(tool, arguments, offered):
    return [
        Call(name, arguments)
        for name, namespace in offered.items()
        if re.search(f"orchestrata_+{tool}$", f"{namespace}_{name}")
    ]


def _shell_calls(command):
    codex = {"cmd": command, "yield_time_ms": CODEX_WAIT_MS}
    script = (
        f"// @exec: {json.dumps({'yield_time_ms': 2 * CODEX_WAIT_MS})}\n"
        f"text(await tools.exec_command({json.dumps(codex)}));"
    )
    return [
        Call("Bash", {"command": command}),
        Call("bash", {"command": command, "description": "Run a command"}),
        Call("run_shell_command", {"command": command}),
        Call("exec_command", codex),
        Call("exec", script),
    ]


def _question_calls(question, options):
    described = {
        "header": "Question",
        "question": question,
        "options": [{"label": option, "description": ""} for option in options],
    }
    return [
        Call("AskUserQuestion", {"questions": [described]}),
        Call("question", {"questions": [described]}),
        Call("request_user_input_async", {"questions": [{"title": question, "options": options}]}),
        Call("request_user_input", {"questions": [{**described, "id": "question"}]}),
    ]
