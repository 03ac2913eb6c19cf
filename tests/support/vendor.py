"""The vendors' subscription services, as one server on loopback that poses as the user's proxy.

It ends TLS itself, with a certificate that the user trusts. A refresh token works once.
"""

import base64
import contextlib
import itertools
import json
import ssl
import subprocess
import time

from orchestrata.config.harnesses import VENDORS
from support.model import ScriptedModel, _Handler

HOSTS = {host for each in VENDORS.values() for hosts in each.hosts.values() for host in hosts}
KIMI_SETTINGS = """
default_model = "kimi-code/first"
[providers."managed:kimi-code"]
type = "kimi"
base_url = "https://api.kimi.com/coding/v1"
api_key = ""
oauth = {storage = "file", key = "oauth/kimi-code"}
[models."kimi-code/first"]
provider = "managed:kimi-code"
model = "first"
max_context_size = 262144
[models."kimi-code/second"]
provider = "managed:kimi-code"
model = "second"
max_context_size = 262144
"""


def _jwt(name, expires):
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    claims = {"exp": expires, "jti": name, "https://api.openai.com/auth": account}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, name))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def expired_login(kind):
    """The files that a harness's login leaves, some days later."""
    access, refresh = _jwt("old", 1000), "refresh-number-000-plum"
    oauth = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
    opencode = {"openai": {"type": "oauth", "access": access, "refresh": refresh, "expires": 1}}
    claude = {"accessToken": access, "refreshToken": refresh, "expiresAt": 1000}
    document = {
        "claude": {"claudeAiOauth": claude | {"scopes": ["user:inference", "user:profile"]}},
        "codex": {
            "auth_mode": "chatgpt",
            "OPENAI_API_KEY": "sk-also-stored-0123456789",
            "tokens": oauth | {"id_token": access, "account_id": "account"},
            "last_refresh": "2020-01-01T00:00:00Z",
        },
        "opencode": opencode | {"groq": {"type": "api", "key": "sk-also-stored-0123456789"}},
        "kilo": opencode,
        "kimi": oauth | {"expires_at": 1000, "expires_in": 900, "scope": "kimi-code"},
        "gemini": oauth | {"expiry_date": 1000},
    }[kind]
    files = {VENDORS[kind].credentials.replace("*", "kimi-code"): json.dumps(document)}
    settings = KIMI_SETTINGS if kind == "kimi" else '{"active": "me@example.com", "old": []}'
    return files | dict.fromkeys(VENDORS[kind].settings, settings)


class Vendor(ScriptedModel):
    """`reused` counts the refresh tokens that were sent a second time."""

    def __init__(self, user, steps=()):
        super().__init__(steps)
        self.hosts, self.reused, self.issued = set(), 0, []
        self.refresh_token = "refresh-number-000-plum"
        self._numbers = itertools.count(1)
        self._user = user
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*_certificate(user.folder))

    def __enter__(self):
        super().__enter__()
        trusted = str(self._user.folder / "ca.pem")
        self._user.env |= {"HTTPS_PROXY": self.url}
        self._user.env |= {"NODE_EXTRA_CA_CERTS": trusted, "SSL_CERT_FILE": trusted}
        return self

    def accepts(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ") in self.issued

    def refresh(self, request):
        with self._lock:
            if self.refresh_token not in request and "authorization_code" not in request:
                self.reused += 1
                return 400, {"error": "invalid_grant"}
            self.refresh_token = f"refresh-number-{next(self._numbers):03}-plum"
            self.issued.append(access := _jwt(self.refresh_token, int(time.time()) + 36000))
        tokens = {"access_token": access, "id_token": access, "refresh_token": self.refresh_token}
        scope = "user:inference user:profile"
        return 200, tokens | {"expires_in": 36000, "token_type": "Bearer", "scope": scope}

    def _talk(self, connection, address):
        with connection, contextlib.suppress(OSError):
            with connection.makefile("rb", buffering=0) as request:
                self.hosts.add(request.readline().split()[1].decode().removesuffix(":443"))
                while request.readline().strip():
                    pass
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with self.tls.wrap_socket(connection, server_side=True) as secured:
                _VendorHandler(secured, address, self)


class _VendorHandler(_Handler):
    """Gives each vendor's request to the scripted model as the public API would have it."""

    def do_GET(self):
        self._send_json(404, {})

    def do_POST(self):
        self._body, route = super()._read_body(), self.path.partition("?")[0]
        if route.endswith("/token"):
            self._send_json(*self.server.refresh(self._body.decode()))
        elif route == "/tokeninfo":
            self._send_json(200, {"expires_in": 3600, "scope": ""})
        elif route.endswith(":loadCodeAssist"):
            self._send_json(
                200, {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "p"}
            )
        else:
            if route.endswith("GenerateContent"):
                wrapped = json.loads(self._body)
                self._body = json.dumps(wrapped["request"]).encode()
                self.path = self.path.replace("/v1internal", f"/v1beta/models/{wrapped['model']}")
            self.path = self.path.replace("/backend-api/codex", "/v1").removeprefix("/coding")
            super().do_POST()

    def _read_body(self):
        return self._body

    def _send(self, status, content_type, pieces, headers=None):
        if ":streamGenerateContent" in self.path and status == 200:
            pieces = [
                f'data: {{"response": {p.removeprefix("data: ").strip()}}}\n\n' for p in pieces
            ]
        super()._send(status, content_type, pieces, headers)


def _certificate(folder):
    new = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "group:P-256")
    names = ",".join(f"DNS:{host}" for host in (*HOSTS, "models.example.test"))
    for options in (
        ("-subj", "/CN=Test authority", "-keyout", "ca.key", "-out", "ca.pem"),
        (
            *("-subj", "/CN=Test vendor", "-keyout", "vendor.key", "-out", "vendor.pem"),
            *("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={names}"),
            *("-addext", "basicConstraints=CA:FALSE"),
        ),
    ):
        subprocess.run([*new, *options], cwd=folder, check=True, capture_output=True)
    return folder / "vendor.pem", folder / "vendor.key"
