"""The one place where a request is fitted to its route, and where the reply is turned back."""

from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrata.models.endpoints import Endpoint
from orchestrata.models.grant import Route
from orchestrata.models.request import ModelRequest

# With these a request can name further models, which the provider would then choose from.
_OTHER_MODELS = ("models", "fallbacks", "route", "preset")


class Passage:
    """One try of one request on one route. The meter has read the reply before it comes here."""

    def __init__(self, route: Route, endpoint: Endpoint, request: ModelRequest) -> None:
        self.endpoint = endpoint
        self._route = route
        self._request = request

    async def outgoing(self) -> bytes:
        """The body that the provider gets."""
        if not self._route.model:
            return self._request.body
        body = msgspec.json.decode(self._request.body, type=dict[str, Any])
        self._name_model(body, self._route.model)
        return msgspec.json.encode(body)

    def incoming(self, chunk: bytes, streamed: bool) -> bytes:
        """What the client gets now, for these bytes of a successful reply."""
        return chunk

    def flush(self) -> bytes:
        """What was held back, once the reply has ended."""
        return b""

    def _name_model(self, body: dict[str, Any], model: str) -> None:
        if named := self.endpoint.model:
            path = self.endpoint.path.replace(f"/{named}:", f"/{model}:")
            self.endpoint = replace(self.endpoint, path=path, model=model)
        else:
            body["model"] = model
        for field in _OTHER_MODELS:
            body.pop(field, None)
