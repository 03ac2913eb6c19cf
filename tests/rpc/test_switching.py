"""Turning listeners on and off, and what outlasts a daemon."""

import asyncio
import contextlib
import datetime
import ipaddress
import json
import socket
import ssl
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from orchestrata.client.aio import AsyncClient
from orchestrata.domain.errors import Forbidden, OrchestrataError, UsageError
from orchestrata.domain.remote import Token
from orchestrata.domain.requests import Intent
from orchestrata.ledger.stamps import now, stamp_of
from orchestrata.server.network.tokens import Tokens
from support.peers import Unix, WebSocket
from support.policies import own_policy
from support.ports import reserved_port
from support.user import ROOT, eventually


def self_signed(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return {"cert": str(folder / "cert"), "key": str(folder / "key")}


async def test_listeners_are_off_until_asked_for_and_need_tls_beyond_loopback(user, tmp_path):
    assert [each["on"] for each in user.json("rpc", "status")] == [False, False]
    loaded = Path(f"/proc/{user.daemon_pid()}/maps").read_text()
    assert not any(name in loaded for name in ("aiohttp", "grpc", "_upb"))
    admin, files = Unix(user), self_signed(tmp_path)
    token = admin.call("token.create", name="reader")["token"]

    for transport in ("websocket", "grpc"):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            for settings, words in [
                ({}, f"port {port} of 127.0.0.1: Address already in use"),
                ({"host": "0.0.0.0"}, "unencrypted"),
                ({"cert": files["cert"]}, "goes with its key"),
                ({"cert": files["key"], "key": files["key"]}, "Give a PEM certificate"),
                ({"origins": ["*"]}, "not an origin"),
            ]:
                error = admin.error("listener.start", transport=transport, port=port, **settings)
                assert words in str(error)

    site = "https://board.example.test"
    url = admin.call("listener.start", port=0, origins=[f"{site}/"], **files)["url"]
    assert "PEM" in str(admin.error("listener.start", cert=files["key"], key=files["key"]))
    trusting = ssl.create_default_context(cafile=files["cert"])
    with contextlib.closing(WebSocket(url, token, ssl=trusting, origin=site)) as dashboard:
        assert dashboard.call("task.list") == []
    async with AsyncClient.websocket(url, token, trusting) as client:
        assert await client.task_list() == []
    unknown_name = url.replace("wss://127.0.0.1", "ws://127.1")
    for address, words in (url, "cannot be trusted"), (unknown_name, "is not sent"):
        with pytest.raises(UsageError, match=words):
            await AsyncClient.websocket(address, token).task_list()

    address = admin.call("listener.start", transport="grpc", port=0, **files)["url"]
    grpcurl = [ROOT / ".tools/grpcurl/bin/grpcurl", "-H", f"authorization: Bearer {token}"]
    listed = subprocess.check_output([*grpcurl, "-cacert", files["cert"], address, "list"], env={})
    assert listed == b"orchestrata.v1.Orchestrata\n"

    assert admin.call("daemon.stop", only_if_idle=True)["stopping"] is False
    assert user.run("rpc", "stop").stdout.split() == ["websocket", "off", "grpc", "off"]
    for each in (url.split("/")[2], address):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(each.split(":"))
    # It may not yet have seen the last command hang up.
    eventually(lambda: admin.call("daemon.stop", only_if_idle=True)["stopping"] is True)
    admin.close()


async def test_an_open_connection_ends_as_its_token_expires(tmp_path):
    token = Token("brief", "full", now(), stamp_of(time.time() + 0.05))
    (tmp_path / "tokens.json").write_bytes(msgspec.json.encode({"digest": token}))
    async with asyncio.timeout(20):
        await Tokens(SimpleNamespace(state=tmp_path)).ended(token)
    assert now() >= token.expires


async def test_a_client_goes_on_across_a_crash_with_only_what_may_be_stored(user):
    user.agent('echo "$GREETING ${#MY_SECRET}" > a.txt')
    user.configure(sandbox={"env": ["GREETING", "MY_SECRET"]})
    secret = {"MY_SECRET": "plum-orchard"}
    url = user.json("rpc", "start", "--port", str(reserved_port()))
    with contextlib.closing(Unix(user)) as admin:
        admin.call("session.open", cwd=str(user.home), env=user.env | secret)
        admin.call("page.invite")
        full = admin.call("token.create", name="full", scope="full", days=7)["token"]
        old = admin.call("token.create", name="old", days=1)["token"]
    user.run("task", "list", env={"GREETING": "Goodbye", "MY_SECRET": "plum-orchard-too"})
    user.run("task", "list", env={"GREETING": "Hello"})
    remote = AsyncClient.websocket(url["url"], full)
    local, changes = AsyncClient.local(str(user.home), user.env), []

    async def run_a_task():
        task = await remote.task_create(Intent("Greet", checks=("true",)), place="project")
        async with asyncio.timeout(60):
            for subscription, numbers in followed:
                while (event := await anext(subscription)).kind != "resolved":
                    numbers.append(event.seq)
                numbers.append(event.seq)
        return user.git("show", f"{task.branch}:a.txt")

    async with (
        remote,
        local.subscribe(on_connection=changes.append) as near,
        remote.subscribe() as far,
    ):
        followed = [(near, []), (far, [])]
        assert await run_a_task() == "Hello 16"

        user.kill_daemon()
        tokens = user.state / "tokens.json"
        stored = json.loads(tokens.read_text())
        [*stored.values()][-1]["expires"] = "2020-01-01T00:00:00.000Z"
        tokens.write_text(json.dumps(stored))
        reading = asyncio.create_task(anext(near))
        await asyncio.to_thread(eventually, lambda: changes == [False, True])
        reading.cancel()
        assert await run_a_task() == "Hello 0"
        both = '[Action::"models.reset", Action::"token.create"]'
        own_policy(user, f'@layer("user") forbid (principal, action in {both}, resource);')
        with pytest.raises(OrchestrataError, match=r"own\.cedar"):
            await remote.call("models.reset", {}, list)
        assert "own.cedar" in user.error("rpc", "call", "page.invite", code=1)

    assert followed[0][1] == followed[1][1] == [*range(1, near.after + 1)]
    assert b"plum-orchard" not in user.stored_bytes() + (user.state / "listeners.json").read_bytes()
    with pytest.raises(Forbidden):
        await AsyncClient.websocket(url["url"], old).task_list()
