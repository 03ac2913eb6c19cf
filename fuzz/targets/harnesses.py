"""What a harness prints. Whatever it is, the turn ends in a reply that can be stored."""

import asyncio
import contextlib

import msgspec

from orchestrata.config.launch import Turn
from orchestrata.config.settings import Agent
from orchestrata.drivers.base import ConversationLost
from orchestrata.drivers.registry import driver_for
from orchestrata.models.trouble import of_subscription
from targets import lines

_QUESTIONS = {"questions": [{"id": "q", "question": "Which?", "options": [{"label": "Yes"}]}]}


class _Harness:
    """Both the pipe and the listener."""

    def __init__(self, data):
        self._lines = iter(data.split(b"\n"))

    async def read_line(self):
        return next(self._lines, None)

    def write(self, data):
        assert data.index(b"\n") == len(data) - 1

    def close_input(self):
        pass

    async def wait(self):
        return 0

    async def emit(self, activity):
        msgspec.json.decode(msgspec.json.encode(activity), type=type(activity))

    async def remember(self, conversation):
        conversation.encode()

    async def spent(self, model, tokens):
        assert all(0 <= count < 2**53 for count in msgspec.structs.astuple(tokens))

    async def ask(self, question):
        return "Yes"

    async def permit(self, command):
        return "No." if "rm" in command else None


def _target(kind, scratch):
    turn = Turn(
        agent=Agent(kind),
        prompt="Do it.",
        cwd=scratch,
        home=scratch,
        user_home=scratch,
        model_url=None,
        shell="each",
        project_file=lambda _: None,
    )
    run = asyncio.Runner().run

    def target(data):
        with contextlib.suppress(ConversationLost):
            harness = _Harness(data)
            reply = run(driver_for(kind).converse(turn, harness, harness))
            msgspec.json.encode(reply)
            of_subscription(reply.used_up, reply.failure or "", "", 1.8e9)
            return reply

    return target


def claude(scratch):
    def said(who, *blocks, **fields):
        return {"type": who, "message": {"content": blocks, **fields}}

    def asked(tool, given):
        request = {"subtype": "can_use_tool", "tool_name": tool, "input": given}
        return {"type": "control_request", "request_id": "r", "request": request}

    usage = {"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": 3}
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
    text = {"type": "text", "text": "Hello \U0001f600"}
    limit = {"status": "rejected", "resetsAt": 1800000900, "rateLimitType": "seven_day_opus"}
    start = {"type": "system", "subtype": "init", "session_id": "s"}
    seeds = [
        lines(
            start,
            said("assistant", text, call, id="m", model="x", usage=usage),
            asked("Bash", {"command": "rm a"}),
            asked("AskUserQuestion", _QUESTIONS),
            {"type": "control_cancel_request", "request_id": "r"},
            said("user", {"type": "tool_result", "tool_use_id": "c", "content": [text]}),
            {"type": "result", "is_error": False, "result": "Done.", "usage": usage},
        ),
        lines(
            start | {"claude_code_version": "99.1.0"},
            {"type": "system", "subtype": "api_retry", "error": "overloaded", "attempt": 1},
            {"type": "rate_limit_event", "rate_limit_info": limit},
            {"type": "result", "is_error": True, "errors": ["usage limit, try again in 1h5m"]},
        ),
    ]
    return _target("claude", scratch), seeds


def codex(scratch):
    def notice(method, **params):
        return {"method": method, "params": {"threadId": "t", "turnId": "u", **params}}

    def item(kind, **fields):
        return notice("item/completed", item={"id": "i", "type": kind, **fields})

    counts = {"inputTokens": 10, "cachedInputTokens": 4, "outputTokens": 2}
    limits = {"primary": {"usedPercent": 100, "resetsAt": 1800000900}}
    error = {"message": "Try again in 5m", "codexErrorInfo": "usageLimitExceeded"}
    opening = lines(
        {"id": 1, "result": {"userAgent": "orchestrata/99.1.0 (Linux)"}},
        {"id": 2, "result": {"thread": {"id": "t"}, "model": "x"}},
        {"id": 3, "result": {}},
        notice("turn/started", turn={"status": "inProgress"}),
    )
    worked = lines(
        notice("item/commandExecution/requestApproval", command="bash -lc 'rm a'") | {"id": 7},
        notice("item/tool/requestUserInput", **_QUESTIONS) | {"id": 8},
        notice("item/permissions/requestApproval", permissions={"network": True}) | {"id": 9},
        item("commandExecution", command="bash -c ls", aggregatedOutput="a", status="completed"),
        item("fileChange", changes=[{"path": "a", "diff": "+b"}]),
        item("mcpToolCall", tool="t", arguments={"key": "k"}, result={"content": [{"text": "v"}]}),
        item("agentMessage", text="Done."),
        notice("thread/tokenUsage/updated", tokenUsage={"last": counts, "total": counts}),
        notice("turn/completed", turn={"status": "completed"}),
    )
    failed = lines(
        notice("account/rateLimits/updated", rateLimits=limits),
        notice("turn/completed", turn={"status": "failed", "error": error}),
    )
    refused = lines({"id": 1, "error": {"code": -1, "message": "No", "data": {"details": "x"}}})
    return _target("codex", scratch), [opening + worked, opening + failed, refused]


def acp(scratch):
    def update(change, **fields):
        return {
            "method": "session/update",
            "params": {"update": {"sessionUpdate": change} | fields},
        }

    call = {"toolCallId": "c", "title": "ls", "kind": "execute", "status": "in_progress"}
    report = [{"content": {"text": "Output: a\nExit Code: 1\nProcess Group PGID: 7"}}]
    options = [{"optionId": name, "kind": "allow_once", "name": name} for name in ("Yes", "No")]
    field = {"type": "array", "items": {"enum": ["Yes"], "oneOf": [{"const": "a", "title": "A"}]}}
    form = {"message": "Which?", "requestedSchema": {"properties": {"a": field}, "required": ["a"]}}
    ended = {
        "stopReason": "end_turn",
        "usage": {"inputTokens": 10, "outputTokens": 2, "cachedReadTokens": 4},
        "_meta": {"quota": {"model_usage": [{"model": "x"}]}},
    }
    permission = {"id": 7, "method": "session/request_permission"}
    seed = lines(
        {"id": 1, "result": {"protocolVersion": 1, "agentInfo": {"version": "99.1.0"}}},
        {"id": 2, "result": {"sessionId": "s"}},
        update("agent_message_chunk", content={"text": "Hello"}, messageId="m"),
        update("tool_call", **call, rawInput={"command": "ls"}),
        permission | {"params": {"toolCall": call, "options": options}},
        permission | {"params": {"toolCall": call, "options": options[:1]}},
        update("tool_call_update", toolCallId="c", status="completed", content=report),
        {"id": 8, "method": "elicitation/create", "params": form},
        {"id": 9, "method": "_orchestrata/permit", "params": {"command": "rm a"}},
        {"method": "$/cancel_request", "params": {"requestId": 8}},
        {"id": 3, "result": ended},
    )
    return _target("gemini", scratch), [seed]
