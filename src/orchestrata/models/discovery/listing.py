"""Each API's list of models."""

import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from msgspec import Struct

from orchestrata.config.model_values import is_model
from orchestrata.config.settings import ModelPrice
from orchestrata.models.discovery import ollama
from orchestrata.models.discovery.source import Listed, Source

_MAX_PAGES = 20
# The most that Anthropic and Google give in a page.
_PAGE_SIZE = 1000
# OpenAI's list does not say what a model is for.
_NOT_FOR_CHAT = re.compile(
    r"(?i)embed|rerank|whisper|\btts\b|transcribe|dall-e|gpt-image|\bsora\b|moderation|realtime"
)
# As OpenRouter, Groq and vLLM name it.
_WINDOW_FIELDS = ("context_length", "context_window", "max_model_len")


class _Links(Struct):
    next: str | None = None


class _OpenAIPage(Struct):
    data: list[dict[str, Any]]
    links: _Links | None = None


class _AnthropicModel(Struct):
    id: str
    max_input_tokens: int | None = None


class _AnthropicPage(Struct):
    data: list[_AnthropicModel]
    has_more: bool = False
    last_id: str | None = None


class _GeminiModel(Struct, rename="camel"):
    name: str
    input_token_limit: int | None = None
    supported_generation_methods: tuple[str, ...] = ()


class _GeminiPage(Struct, rename="camel"):
    models: tuple[_GeminiModel, ...] = ()
    next_page_token: str | None = None


# A page's models, and the query that asks for the next page, if there is one.
_Page = tuple[list[Listed], dict[str, str]]


async def list_models(source: Source) -> list[Listed]:
    """Those that can hold a conversation. Raises `OrchestrataError` if there is no list."""
    found: list[Listed] = []
    if ollama.serves(source.route):
        found = await ollama.list_models(source)
    else:
        read_page = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}
        query: dict[str, str] = {}
        for _ in range(_MAX_PAGES):
            models, query = await read_page[source.route.api](source, query)
            found += models
            if not query:
                break
    return list({each.model: each for each in found if is_model(f"_/{each.model}")}.values())


async def _anthropic(source: Source, query: dict[str, str]) -> _Page:
    url = source.url("/v1/models").update_query({"limit": _PAGE_SIZE, **query})
    page = await source.read(url, _AnthropicPage)
    models = [Listed(model=each.id, window=_window(each.max_input_tokens)) for each in page.data]
    return models, {"after_id": page.last_id} if page.has_more and page.last_id else {}


async def _gemini(source: Source, query: dict[str, str]) -> _Page:
    url = source.url("/v1beta/models").update_query({"pageSize": _PAGE_SIZE, **query})
    page = await source.read(url, _GeminiPage)
    models = [
        Listed(model=each.name.removeprefix("models/"), window=_window(each.input_token_limit))
        for each in page.models
        if "generateContent" in each.supported_generation_methods
    ]
    return models, {"pageToken": page.next_page_token} if page.next_page_token else {}


async def _openai(source: Source, query: dict[str, str]) -> _Page:
    page = await source.read(source.url("/models").update_query(query), _OpenAIPage)
    # Only the link's query is used, so that the key goes nowhere else.
    link = (page.links and page.links.next) or ""
    return list(_openai_models(page.data)), dict(parse_qsl(link.partition("?")[2]))


def _openai_models(models: list[dict[str, Any]]) -> Iterator[Listed]:
    """OpenRouter adds prices and more to OpenAI's bare list."""
    for model in models:
        name, parameters = model.get("id"), model.get("supported_parameters")
        # A model that makes sound or pictures is billed in ways that its token prices leave out.
        outputs = _object(model.get("architecture")).get("output_modalities", ["text"])
        if not isinstance(name, str) or _NOT_FOR_CHAT.search(name) or outputs != ["text"]:
            continue
        pricing = _object(model.get("pricing"))
        price = _price(pricing)
        yield Listed(
            model=name,
            free=_costs_nothing(pricing) if "prompt" in pricing else None,
            price=price,
            window=_window(
                _object(model.get("top_provider")).get("context_length"),
                *map(model.get, _WINDOW_FIELDS),
            ),
            tools="tools" in parameters if isinstance(parameters, list) else None,
        )


def _price(pricing: dict[str, Any]) -> ModelPrice | None:
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    prompt, completion, read, write = (_per_million(pricing.get(name)) for name in names)
    if prompt is None or completion is None:
        return None
    return ModelPrice(prompt, completion, read, write)


def _costs_nothing(pricing: dict[str, Any]) -> bool:
    """There are also prices for each request or image, and others for long prompts."""
    # The gateway withholds web search.
    charges = {"completion", *pricing} - {"web_search", "discount", "overrides"}
    return not pricing.get("overrides") and all(
        _per_million(pricing.get(name)) == 0 for name in charges
    )


def _per_million(per_token: Any) -> float | None:
    """OpenRouter gives -1 for a model that passes a request on to some other."""
    try:
        usd = float(per_token) * 1e6
    except (TypeError, ValueError):
        return None
    return round(usd, 9) if 0 <= usd < math.inf else None


def _window(*sizes: object) -> int | None:
    return min((size for size in sizes if isinstance(size, int) and size > 0), default=None)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
