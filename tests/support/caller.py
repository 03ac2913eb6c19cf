"""What a shell agent needs to call a model through the gateway."""

import shlex
import time

_PROGRAM = """
import os, socket, sys
_, _, address, base = os.environ["ORCHESTRATA_MODEL_URL"].split("/", 3)
body = '{"model": "m", "max_tokens": 10, "messages": [{"role": "user", "content": "Hi"}]}'
head = f"POST /{base}/chat/completions HTTP/1.0\\r\\nContent-Length: {len(body)}"
with socket.create_connection(address.split(":")) as gateway:
    gateway.sendall(f"{head}\\r\\n\\r\\n{body}".encode())
    sys.exit(gateway.makefile().read().split()[1] != "200")
"""
# Defines `call`, which fails unless the model answers.
CALL = f"call() {{ python3 -IS -c {shlex.quote(_PROGRAM)}; }}"


def at_noon(user):
    """In a time zone where the day, and with it the day's spending, will not end for hours."""
    user.env["TZ"] = f"NOON{time.gmtime().tm_hour - 12:+}"


def provide(user, **models):
    """Make each scripted model a provider, whose model `m` costs about half a cent a call."""
    priced = {"m": {"price": {"input": 0, "output": 1000}}}
    for name, model in models.items():
        provider = {"api": "openai", "base_url": f"{model.url}/v1", "models": priced}
        user.configure(providers={name: provider})
