"""The least that a `command` agent can be: a loop between Chat Completions and a shell."""

import json
import os
import subprocess
import sys
import urllib.request

messages = [{"role": "user", "content": sys.stdin.read()}]
tools = [{"type": "function", "function": {"name": "bash"}}]
while True:
    request = urllib.request.Request(
        os.environ["ORCHESTRATA_MODEL_URL"] + "/chat/completions",
        json.dumps({"model": "any", "messages": messages, "tools": tools}).encode(),
        {"Authorization": "Bearer orchestrata-placeholder"},
    )
    with urllib.request.urlopen(request) as response:
        message = json.load(response)["choices"][0]["message"]
    if message["content"]:
        print(message["content"])
        break
    [call] = message["tool_calls"]
    output = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": output}]
