"""Scripts for `programs/replay.py`, in each protocol."""

import json

READ = ["read"]


def codex_item(thread="main", **item):
    return {"method": "item/completed", "params": {"threadId": thread, "item": {"id": "i", **item}}}


def codex_says(text, thread="main"):
    return codex_item(thread, type="agentMessage", text=text)


def codex_turn(event, status, thread="main"):
    return {"method": f"turn/{event}", "params": {"threadId": thread, "turn": {"status": status}}}


def acp_update(change, **fields):
    update = {"sessionUpdate": change, **fields}
    return {"method": "session/update", "params": {"sessionId": "main", "update": update}}


def acp_says(text, **fields):
    return acp_update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def acp_hello(**fields):
    return [READ, {"id": 1, "result": {"protocolVersion": 1, **fields}}, READ]


HANDSHAKE = [READ, {"id": 1, "result": {}}, READ, READ]
OPENING = {
    "claude": [READ, {"type": "system", "subtype": "init", "session_id": "main"}],
    "codex": [
        *HANDSHAKE,
        {"id": 2, "result": {"thread": {"id": "main"}}},
        READ,
        {"id": 3, "result": {}},
    ],
    "acp": [*acp_hello(), {"id": 2, "result": {"sessionId": "main"}}, READ],
}
ENDING = {
    "claude": [
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Over."}]}},
        {"type": "result", "is_error": False, "result": "Over."},
    ],
    "codex": [codex_says("Over."), codex_turn("completed", "completed")],
    "acp": [acp_says("Over."), {"id": 3, "result": {"stopReason": "end_turn"}}],
}


async def play(bench, *steps, **fields):
    bench.write({"script.json": json.dumps(steps)})
    bench.command = bench.program("replay.py")
    return await bench.run(**fields)


async def play_turn(bench, *steps):
    return await play(bench, *OPENING[bench.kind], *steps, *ENDING[bench.kind])


def last_heard(bench):
    return json.loads((bench.workspace / "heard.jsonl").read_text().splitlines()[-1])
