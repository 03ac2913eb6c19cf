"""The one place where a request is fitted to its route, and where the reply is turned back."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from orchestrata.models.endpoints import Refused
from orchestrata.models.errand import Errand
from orchestrata.models.grant import Route
from orchestrata.models.request import ModelRequest
from orchestrata.models.sanitiser.fields import asks_for_json
from orchestrata.models.sanitiser.finding import TooManyValues
from orchestrata.models.sanitiser.placeholders import Restorer
from orchestrata.models.sanitiser.restoring import StreamedReply, WholeReply
from orchestrata.models.upstream import sent_headers

# OpenRouter then refuses a model that has got a price since we saw that it had none.
_NO_CHARGE = {"max_price": {"prompt": "0", "completion": "0", "request": "0"}}
_WHOLE, _TOP = (msgspec.json.Decoder(kind) for kind in (dict[str, Any], dict[str, msgspec.Raw]))


class Passage:
    """One try of one request on one route. The meter has read the reply before it comes here.

    `endpoint` and `headers` are as the provider gets them, once `outgoing` has returned.
    """

    def __init__(self, errand: Errand, route: Route, request: ModelRequest) -> None:
        self.endpoint = errand.endpoint
        self.headers = sent_headers(errand.incoming)
        self._account = errand.account
        self._route = route
        self._sanitise = errand.as_called(route).sanitise
        self._request = request
        self._restorer: Restorer | None = None
        self._answer_is_json = False
        self._reply: WholeReply | None = None

    async def outgoing(self) -> bytes:
        """The body that the provider gets."""
        route, grant = self._route, self._account.grant
        looks_inside = self._sanitise or grant.fit or grant.free_only
        if not (route.model or looks_inside):
            return self._request.body
        body: dict[str, Any] = (_WHOLE if looks_inside else _TOP).decode(self._request.body)
        if route.model:
            self._name_model(body, route.model)
        if grant.free_only and urlsplit(route.base_url).hostname == "openrouter.ai":
            given = body.get("provider")
            body["provider"] = (given if isinstance(given, dict) else {}) | _NO_CHARGE
        try:
            # In this order, because a cut can part a secret from what shows it to be one.
            if self._sanitise:
                body = await asyncio.to_thread(self._hide, body)
            body = await grant.fit(route, body) if grant.fit else body
        except TooManyValues as error:
            self._account.lease.last_error = str(error)
            raise Refused(413, str(error)) from None
        except RecursionError:
            raise Refused(400, "The request is nested too deeply.") from None
        return msgspec.json.encode(body)

    def incoming(self, chunk: bytes, streamed: bool) -> bytes:
        """What the client gets now, for these bytes of a successful reply."""
        if not self._restorer:
            return chunk
        if self._reply is None and streamed:
            self._reply = StreamedReply(self._restorer, self._answer_is_json, self.endpoint.dialect)
        self._reply = self._reply or WholeReply(self._restorer, self._answer_is_json)
        return self._reply.feed(chunk)

    def flush(self) -> bytes:
        """What was held back, once the reply has ended."""
        return self._reply.flush() if self._reply else b""

    def _hide(self, body: dict[str, Any]) -> dict[str, Any]:
        """Codex puts its working folder in a header."""
        self._answer_is_json = asks_for_json(body)
        hidden, self._restorer = self._account.sanitiser.hide([body, list(map(list, self.headers))])
        self.headers = [(name, value) for name, value in hidden[1]]
        return dict(hidden[0])

    def _name_model(self, body: dict[str, Any], model: str) -> None:
        if named := self.endpoint.model:
            path = self.endpoint.path.replace(f"/{named}:", f"/{model}:")
            self.endpoint = replace(self.endpoint, path=path, model=model)
        else:
            body["model"] = model
        # It names further models, which Anthropic would then choose from.
        body.pop("fallbacks", None)
