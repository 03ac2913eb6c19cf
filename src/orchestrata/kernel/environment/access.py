"""Starting a task's sandboxes, each behind a proxy that reaches only the allowed hosts."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence

from msgspec.structs import replace

from orchestrata.config.hosts import HostRule, loopback_ports, parse_host
from orchestrata.config.logins import Login
from orchestrata.domain.events import EgressRefused
from orchestrata.domain.text import allow_command, some
from orchestrata.egress import reserved
from orchestrata.egress.addresses import LOCAL_ADDRESSES
from orchestrata.egress.policy import Policy, Refusal
from orchestrata.egress.proxy import forward, serve_proxy
from orchestrata.kernel.journal import Journal
from orchestrata.ledger.ledger import Ledger
from orchestrata.sandbox.process import Sandbox, confine
from orchestrata.sandbox.profile import HAS_NAMESPACES, Profile

PROXY_VARIABLES = tuple(
    case(f"{name}_PROXY")
    for name in ("HTTP", "HTTPS", "ALL", "NO")
    for case in (str.upper, str.lower)
)
# Each sandbox has a loopback of its own, so these only have to miss the ports that projects use.
GATEWAY_PORT, _PROXY_PORT, TOOLS_PORT = 18437, 18438, 18439
_FIRST_UNPRIVILEGED_PORT = 1024
_REPORTED_HOSTS = 50
_LISTED_HOSTS = 10
# Cargo would ask for an index that it already has, and npm and pnpm retry a refusal for a minute.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "npm_config_fetch_retries": "0",
    "pnpm_config_fetch_retries": "0",
}


class Access:
    """Refusals are recorded in `journal`, once the task has one, and in `refusals`.

    With a `login`, the agent holds a token, and so may its checks. They get only what the user has
    allowed for that case. So does every task below it, to which it could pass the token, and every
    later agent of the task, which gets the same workspace and home.
    """

    def __init__(
        self,
        ledger: Ledger,
        project_root: str,
        listed: tuple[str, ...],
        env: Mapping[str, str],
        login: Login | None,
        parent: "Access | None",
    ) -> None:
        self.redactor = ledger.redactor
        self._login = login
        self._parent = parent
        self.journal: Journal | None = None
        self.refusals: list[Refusal] = []
        # On a shared loopback, any user of the machine could connect to our listeners.
        self.token = "" if HAS_NAMESPACES else secrets.token_hex(16)
        self._ledger = ledger
        self._project_root = project_root
        self._listed = listed
        self._proxies = {name: env[name] for name in PROXY_VARIABLES if name in env}
        self._reported: set[tuple[str, int]] = set()

    @property
    def has_login(self) -> bool:
        had_one = self.journal and self.journal.task.login
        return bool(self._login or had_one or (self._parent and self._parent.has_login))

    def policy(self) -> Policy:
        """The hosts that the user has allowed. They are read afresh for each connection."""
        return Policy(rules=self._rules, env=self._proxies, command=allow_command(self.has_login))

    def agent_policy(self) -> Policy:
        """As `policy`, and the vendor's hosts if the agent has a login."""
        hosts = self._login.hosts if self._login else ()
        return replace(self.policy(), known=tuple(HostRule(host, 443) for host in hosts))

    def public_policy(self, mirrors: Sequence[str]) -> Policy:
        """For `setup`: every public address, and the user's package mirrors."""
        rules = []
        for mirror in mirrors:
            with contextlib.suppress(ValueError):
                rules.append(parse_host(mirror))
        return replace(self.policy(), public=True, known=tuple(rules))

    def notices(self) -> list[str]:
        trust = self._ledger.trust(self._project_root)
        allowed = map(str, map(parse_host, (*self._listed, *trust.hosts)))
        closed = [host for host in allowed if self.has_login and host not in trust.login_hosts]
        cure = f"`{allow_command(True)} HOST` opens one"
        notices = [f"A run with a login cannot reach {some(closed)}. {cure}."] if closed else []
        if lost := [str(port) for port in loopback_ports(self._rules()) if not _can_forward(port)]:
            notices.append(f"Port {some(lost)} cannot be forwarded. Serve it on one above 1023.")
        return notices

    @contextlib.asynccontextmanager
    async def enter(
        self,
        profile: Profile,
        argv: Sequence[str],
        *,
        policy: Policy | None = None,
        merge_stderr: bool = False,
    ) -> AsyncIterator[Sandbox]:
        policy = replace(policy or self.policy(), password=self.token)
        rules = [*policy.rules(), *policy.known]
        forwarded = {
            port: address
            for port, address in loopback_ports(rules).items()
            if _can_forward(port) and not reserved.covers(LOCAL_ADDRESSES[0], port)
        }
        is_offline = not policy.public and all(loopback_ports([rule]) for rule in policy.rules())
        profile = replace(
            profile,
            env=_proxy_env(is_offline, self.token) | profile.env,
            ports=(*profile.ports, _PROXY_PORT),
            forwarded=tuple(forwarded),
        )
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            sandbox = await enter(confine(profile, argv, merge_stderr=merge_stderr))
            await enter(serve_proxy(sandbox.listeners[_PROXY_PORT], policy, self._refused))
            for port in forwarded.keys() & sandbox.listeners.keys():
                await enter(forward(sandbox.listeners[port], forwarded[port], port))
            yield sandbox

    def _rules(self) -> list[HostRule]:
        trust = self._ledger.trust(self._project_root)
        entries = trust.login_hosts if self.has_login else (*self._listed, *trust.hosts)
        return [*map(parse_host, entries)]

    def _refused(self, refusal: Refusal) -> None:
        where = (refusal.host, refusal.port)
        if where in self._reported or len(self._reported) >= _REPORTED_HOSTS:
            return
        self._reported.add(where)
        self.refusals.append(refusal)
        if not self.journal:
            return
        entries = dict.fromkeys(filter(None, (*self.journal.task.refused_hosts, refusal.entry)))
        self.journal.record(
            EgressRefused(refusal.host, refusal.port, refusal.reason, refusal.command),
            refused_hosts=tuple(entries)[:_LISTED_HOSTS],
        )


def _can_forward(port: int) -> bool:
    return port >= _FIRST_UNPRIVILEGED_PORT and port not in (GATEWAY_PORT, _PROXY_PORT, TOOLS_PORT)


def _proxy_env(is_offline: bool, token: str) -> dict[str, str]:
    url = f"http://{token and f'run:{token}@'}127.0.0.1:{_PROXY_PORT}"
    env = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "localhost,127.0.0.1,::1"}
    # Java's tools read no proxy variable.
    java = " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={_PROXY_PORT}"
        for scheme in ("http", "https")
    )
    return {
        **env,
        **{name.lower(): value for name, value in env.items()},
        "MAVEN_OPTS": f"{java} -Daether.connector.http.useSystemProperties=true",
        "GRADLE_OPTS": java,
        # npm would ask for its own latest version.
        "npm_config_update_notifier": "false",
        **(_OFFLINE if is_offline else {}),
    }
