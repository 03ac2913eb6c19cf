"""A user of FreeAuto, whose providers are all on loopback."""

import contextlib
import json
import socket
import subprocess
import threading
from pathlib import Path

from support.user import PYTHON, installed

KEY = "the-real-key-0123456789"
SECRET = "ghp_" + "pL4n7eD" * 6
BUILT_IN = ("anthropic", "openai", "gemini", "moonshot", "openrouter", "ollama")

_LISTEN_AND_RUN = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b"."], [listener.fileno()])
os.execv(sys.argv[3], sys.argv[3:])
"""
_KILO_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"),
    *("PRESENCE", "SESSION_INGEST", "CODEBASE_INDEXING"),
)


def provide(user, name, model, **settings):
    provider = {"api": "openai", "base_url": f"{model.url}/v1", "api_key": "$OWN_KEY"}
    if "api_key_command" in settings:
        del provider["api_key"]
    user.configure(providers={name: provider | settings})
    user.env["OWN_KEY"] = KEY


def client_of(status, **options):
    import openai

    key = Path(status["token_file"]).read_text().strip()
    direct = openai.DefaultHttpxClient(trust_env=False)
    given = {"base_url": status["url"], "api_key": key, "max_retries": 0, "http_client": direct}
    return openai.OpenAI(**given | options)


def run_kilo(user, port, *arguments):
    """The real one, whose only network is that port of this machine."""
    env = {name: user.env[name] for name in ("HOME", "LANG")}
    env |= {f"KILO_DISABLE_{part}": "1" for part in _KILO_OFF}
    env |= {"KILO_NO_DAEMON": "1", "KILO_TELEMETRY_LEVEL": "off", "npm_config_offline": "true"}
    env["PATH"] = f"{user.bin}:/usr/bin:/bin"
    user.install("kilo")
    ours, theirs = socket.socketpair()
    command = [user.bin / "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid"]
    command += ["--proc", "/proc", "--die-with-parent", PYTHON, "-I", "-c", _LISTEN_AND_RUN]
    command += [str(theirs.fileno()), str(port), installed("kilo"), *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with theirs:
        kilo = subprocess.Popen(
            command, cwd=user.repo, env=env, pass_fds=[theirs.fileno()], text=True, **streams
        )
    with ours, socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as listener:
        threading.Thread(target=_forward, args=(listener, port), daemon=True).start()
        try:
            stdout, stderr = kilo.communicate(timeout=120)
        finally:
            kilo.kill()
            listener.shutdown(socket.SHUT_RDWR)
    assert kilo.returncode == 0, stdout + stderr
    return stdout + stderr


def _forward(listener, port):
    with contextlib.suppress(OSError):
        while True:
            pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in (pair, pair[::-1]):
                threading.Thread(target=_copy, args=ends, daemon=True).start()


def _copy(source, target):
    with contextlib.suppress(OSError), source:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def all_sent(model):
    return json.dumps([(dict(each.headers), each.body) for each in model.requests])
