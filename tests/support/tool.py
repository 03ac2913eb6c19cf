"""Run in a sandbox, this calls one agent tool: `tool.py NAME key=value key:=JSON ...`.

It prints the result, and exits with 1 on a tool error.
"""

import json
import os
import subprocess
import sys

name, *pairs = sys.argv[1:]
arguments = {
    key.removesuffix(":"): json.loads(value) if key.endswith(":") else value
    for key, _, value in (pair.partition("=") for pair in pairs)
}
call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
request = json.dumps({"jsonrpc": "2.0", "id": 1, **call}).encode()
reply = subprocess.run([os.environ["ORCHESTRATA_MCP"]], input=request, stdout=subprocess.PIPE)
result = json.loads(reply.stdout)["result"]
print(result["content"][0]["text"])
sys.exit(result["isError"])
