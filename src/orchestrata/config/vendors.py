"""How each harness signs in to a subscription, and where such a login has to go."""

import json

from msgspec import Struct, field

from orchestrata.config.settings import AgentKind


class Vendor(Struct, frozen=True, kw_only=True):
    """Paths start from the harness's home folder.

    `credentials` is a pattern for the JSON files that hold the tokens. `hosts` has the vendor's
    hosts under the key that such a file has for a subscription. `before` are files that the login
    starts with, and `settings` those that it writes and a run needs.
    """

    arguments: tuple[str, ...]
    credentials: str
    hosts: dict[str, tuple[str, ...]]
    before: dict[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    advice: str = ""


GEMINI_LOGIN = "oauth-personal"

_CHATGPT = ("chatgpt.com", "auth.openai.com")
_OPENCODE = {"openai": _CHATGPT, "github-copilot": ("api.githubcopilot.com",)}
_KIMI = ("api.kimi.com", "auth.kimi.com", "api.kimi.ai", "auth.kimi.ai")

VENDORS: dict[AgentKind, Vendor] = {
    "claude": Vendor(
        arguments=("auth", "login"),
        credentials=".claude/.credentials.json",
        hosts={"claudeAiOauth": ("api.anthropic.com", "platform.claude.com")},
    ),
    "codex": Vendor(
        arguments=("login",),
        credentials=".codex/auth.json",
        hosts={"tokens": _CHATGPT},
        before={".codex/config.toml": 'cli_auth_credentials_store = "file"\n'},
    ),
    "opencode": Vendor(
        arguments=("auth", "login"),
        credentials=".local/share/opencode/auth.json",
        hosts=_OPENCODE,
        advice="Choose a ChatGPT or GitHub Copilot subscription.",
    ),
    "kimi": Vendor(
        arguments=("login",),
        credentials=".kimi-code/credentials/*.json",
        hosts={"refresh_token": _KIMI},
        settings=(".kimi-code/config.toml",),
    ),
    "kilo": Vendor(
        arguments=("auth", "login"),
        credentials=".local/share/kilo/auth.json",
        hosts={"kilo": ("api.kilo.ai",), **_OPENCODE},
        advice="Choose Kilo's own account, or a ChatGPT or GitHub Copilot subscription.",
    ),
    "gemini": Vendor(
        arguments=(),
        credentials=".gemini/oauth_creds.json",
        hosts={"refresh_token": ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com")},
        before={
            ".gemini/settings.json": json.dumps(
                {"security": {"auth": {"selectedType": GEMINI_LOGIN}}}
            )
        },
        settings=(".gemini/google_accounts.json",),
        advice="Gemini CLI signs in as it starts. Once it has, type /quit.",
    ),
}
