"""The environments that terminals have sent, for callers that have none. In memory only."""

import functools

from orchestrata.config.defaults import BASE_URL_VARIABLES
from orchestrata.config.overlay import OVERLAY_VARIABLE
from orchestrata.domain.places import Env
from orchestrata.domain.records import Session
from orchestrata.kernel.agents.keys import NETWORK_VARIABLES, STORED_VARIABLES, is_secret
from orchestrata.kernel.services import Services
from orchestrata.redaction.redactor import Redactor

# These say where a key goes, or carry one workflow's trusted settings.
ROUTING = frozenset({*BASE_URL_VARIABLES.values(), *NETWORK_VARIABLES, OVERLAY_VARIABLE})
_MODEL_KEYS = ("_API_KEY", "_AUTH_TOKEN")


class Environments:
    """`fallback` is the environment of the command that turned a listener on."""

    def __init__(self, redactor: Redactor) -> None:
        self.fallback: Env = {}
        self._redactor = redactor
        self._sent: dict[str, Env] = {}

    def hold(self, session: Session, env: Env) -> None:
        for place in (session.id, session.project_root) if env else ():
            self._sent[place] = self._completed(env, self._sent.get(place, {}))

    def fall_back_on(self, env: Env) -> None:
        self.fallback = self._completed(env, self.fallback)

    def sent_for(self, session_id: str, project_root: str) -> Env | None:
        """The fallback may be another project's, so it adds only its models' keys."""
        sent = self._sent.get(session_id) or self._sent.get(project_root)
        lent = {k: v for k, v in self.fallback.items() if k in ROUTING or k.endswith(_MODEL_KEYS)}
        return sent and self._completed(sent, lent)

    def _completed(self, env: Env, earlier: Env) -> Env:
        """`env` with the earlier one's secrets. A key keeps the address that it was given for."""
        if all(env.get(name) == earlier.get(name) for name in ROUTING):
            lacking = {name: value for name, value in earlier.items() if not env.get(name)}
            return {**env, **self._secrets_in(lacking)}
        if _has_model_key(env) or not _has_model_key(earlier):
            return env
        return {
            **{name: value for name, value in env.items() if name not in ROUTING},
            **{name: value for name, value in earlier.items() if name in ROUTING},
            **self._secrets_in(earlier),
        }

    def _secrets_in(self, env: Env) -> Env:
        return {
            name: value
            for name, value in env.items()
            if name not in STORED_VARIABLES and is_secret(name, value, self._redactor)
        }


def _has_model_key(env: Env) -> bool:
    return any(value for name, value in env.items() if name.endswith(_MODEL_KEYS))


@functools.cache
def environments_of(services: Services) -> Environments:
    return Environments(services.redactor)
