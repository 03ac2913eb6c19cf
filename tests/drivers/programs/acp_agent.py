"""The same loop as an ACP agent. It asks before each command, and saves only when it exits."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

from model_agent import converse

OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("reject_once", "allow_always", "allow_once")
]
SAVED = Path.home() / "sessions.json"
sessions = json.loads(SAVED.read_text()) if SAVED.exists() else {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, change, **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": change, **fields}}
    send(method="session/update", params=params)


def text(words):
    return {"type": "text", "text": words}


def shell(session, command):
    call = {"toolCallId": "always-the-same"}
    update(session, "tool_call", **call, kind="execute", title=command)
    asked = {"sessionId": session, "toolCall": call, "options": OPTIONS}
    send(id="may I", method="session/request_permission", params=asked)
    assert json.loads(input())["result"]["outcome"]["optionId"] == "allow_once"
    status, output = subprocess.getstatusoutput(command)
    call["status"] = "failed" if status else "completed"
    update(
        session, "tool_call_update", **call, content=[{"type": "content", "content": text(output)}]
    )
    return output


def serve(method, params):
    session = params.get("sessionId") or str(uuid.uuid4())
    match method:
        case "initialize":
            return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        case "session/new":
            sessions[session] = []
            return {"sessionId": session}
        case "session/load":
            update(session, "agent_message_chunk", content=text(sessions[session][-1]["content"]))
        case "session/prompt":
            sessions[session].append({"role": "user", "content": params["prompt"][0]["text"]})
            for letter in converse(sessions[session], lambda command: shell(session, command)):
                update(session, "agent_message_chunk", content=text(letter))
            return {"stopReason": "end_turn"}
    return None


for request in map(json.loads, sys.stdin):
    try:
        send(id=request["id"], result=serve(request["method"], request["params"]))
    except (OSError, KeyError) as error:
        send(id=request["id"], error={"code": -32603, "message": str(error)})
SAVED.write_text(json.dumps(sessions))
