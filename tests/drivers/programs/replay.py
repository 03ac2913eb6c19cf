"""A harness that plays a script, for what the real ones do only when they are broken or newer.

Each step of `script.json` is a message or a raw line to print, or one of the actions below.
What it reads goes to `heard.jsonl`.
"""

import json
import signal
import sys

with open("script.json") as script, open("heard.jsonl", "w", buffering=1) as heard:
    for step in json.load(script):
        match step:
            case ["read"]:
                heard.write(sys.stdin.readline())
            case ["read to the end"]:
                heard.write(sys.stdin.read() + json.dumps("end of input") + "\n")
            case ["linger"]:
                signal.pause()
            case ["exit", status]:
                sys.exit(status)
            case _:
                line = step if isinstance(step, str) else json.dumps(step)
                sys.stdout.buffer.write(line.encode(errors="surrogateescape") + b"\n")
                sys.stdout.buffer.flush()
