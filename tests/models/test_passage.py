import json
from types import SimpleNamespace

import pytest

from orchestrata.config.settings import Provider
from orchestrata.models.endpoints import Endpoint
from orchestrata.models.grant import Grant, Route
from orchestrata.models.passage import Passage
from orchestrata.models.request import ModelRequest


@pytest.mark.parametrize("free_only", [True, False])
async def test_a_free_only_request_tells_openrouter_that_it_pays_nothing(free_only):
    provider = Provider("openai", "https://openrouter.ai/api/v1", sanitise=False)
    route = Route("openrouter", provider, None, model="a:free")
    errand = SimpleNamespace(
        endpoint=Endpoint("/chat/completions", "chat"),
        incoming=SimpleNamespace(headers={}),
        account=SimpleNamespace(grant=Grant("owner", (route,), None, free_only=free_only)),
        as_called=lambda route: route,
    )
    wishes = {"sort": "latency", "max_price": {"prompt": "9"}}
    request = ModelRequest("coder", "", json.dumps({"provider": wishes}).encode())
    sent = json.loads(await Passage(errand, route, request).outgoing())["provider"]
    assert sent["sort"] == "latency"
    assert set(sent["max_price"].values()) == {"0" if free_only else "9"}
