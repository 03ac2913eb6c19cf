"""The least that a `command` agent can be: a loop between Chat Completions and a shell."""

import json
import os
import subprocess
import sys
import urllib.request

TOOLS = [{"type": "function", "function": {"name": "bash"}}]


def converse(messages, shell):
    """Adds to `messages` until the model answers with text, and gives that."""
    while True:
        request = urllib.request.Request(
            os.environ["ORCHESTRATA_MODEL_URL"] + "/chat/completions",
            json.dumps({"model": "any", "messages": messages, "tools": TOOLS}).encode(),
            {"Authorization": "Bearer orchestrata-placeholder"},
        )
        with urllib.request.urlopen(request) as response:
            message = json.load(response)["choices"][0]["message"]
        messages.append(message)
        if message["content"]:
            return message["content"]
        [call] = message["tool_calls"]
        output = shell(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


if __name__ == "__main__":
    print(converse([{"role": "user", "content": sys.stdin.read()}], subprocess.getoutput))
