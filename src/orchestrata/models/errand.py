"""A request on its way through the gateway, with all that any try of it needs."""

import time
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from orchestrata.models import failures, web
from orchestrata.models.account import Account
from orchestrata.models.endpoints import Endpoint
from orchestrata.models.grant import Route
from orchestrata.models.health import Health, key_of
from orchestrata.models.request import ModelRequest
from orchestrata.models.signatures import Signatures
from orchestrata.models.trouble import Trouble, classify, lacks_model
from orchestrata.models.upstream import Upstream


class Errand(Struct, frozen=True):
    account: Account
    endpoint: Endpoint
    incoming: web.BaseRequest
    request: ModelRequest
    upstream: Upstream
    health: Health
    signatures: Signatures

    def as_called(self, route: Route) -> Route:
        return replace(route, model=route.model or self.request.model)

    def request_for(self, route: Route) -> ModelRequest:
        if not route.model:
            return self.request
        alone, dialect = len(self.account.router.routes) == 1, self.endpoint.dialect
        body = self.signatures.readable_by(key_of(route), dialect, self.request.body, alone=alone)
        return replace(self.request, body=body)

    def trouble_with(
        self, route: Route, status: int, headers: Mapping[str, str], error: object, reason: str
    ) -> Trouble:
        if status == 401 or failures.rejects_key(error):
            return Trouble("key", failures.describe_rejected_key(route, error), whole=True)
        trouble = classify(status, headers, error, reason, time.time())
        if route.model:
            # The model was our choice and not the request's, and models are withdrawn.
            return Trouble("fault", reason) if lacks_model(status, error) else trouble
        if trouble.kind == "quota" and self.request.model not in str(error):
            return replace(trouble, whole=True)
        return trouble
