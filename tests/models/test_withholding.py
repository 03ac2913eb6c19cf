import copy

import pytest

from orchestrata.models.endpoints import Refused
from orchestrata.models.withholding import withhold_network

LINK = "https://files.invalid/a"
LOCAL = [
    {"name": "WebFetch", "input_schema": {}},
    {"type": "function", "name": "web_search"},
    {"type": "custom", "name": "exec"},
    {"type": "bash_20250124"},
    {"type": "tool_search_tool_bm25_20251119"},
    {"type": "tool_search", "execution": "client"},
    {"type": "shell", "environment": {"type": "local"}},
    {"type": "namespace", "tools": [{"type": "function"}]},
]
REMOTE = [
    {"type": "web_search_20250305"},
    {"type": "web_fetch_20260209"},
    {"type": "code_execution_20250825"},
    {"type": "mcp_toolset"},
    {"type": "web_search"},
    {"type": "mcp", "server_url": LINK},
    {"type": "code_interpreter"},
    {"type": "shell", "environment": {"type": "container_auto"}},
    {"type": "not_invented_yet"},
    {"type": ["web_search"]},
]


def sent(**fields):
    body = copy.deepcopy({"model": "m"} | fields)
    withhold_network(body)
    del body["model"]
    return body


async def test_the_provider_gets_only_local_tools(any_rig):
    await any_rig.call({"tools": REMOTE + LOCAL, "tool_choice": "auto"})
    body = any_rig.received[0].body
    assert (body["tools"], body["tool_choice"]) == (LOCAL, "auto")


def test_no_choice_is_left_among_no_tools():
    assert sent(tools=REMOTE, tool_choice={"type": "web_search"}) == {}


def test_tools_offered_inside_the_conversation_are_withheld_too():
    def offer(tools):
        return [{"type": "additional_tools", "tools": [{"type": "namespace", "tools": tools}]}]

    assert sent(input=offer(REMOTE + LOCAL)) == {"input": offer(LOCAL)}


@pytest.mark.parametrize(
    "field", ["mcp_servers", "web_search_options", "plugins", "prompt", "models", "preset"]
)
def test_fields_that_switch_on_a_remote_tool_are_withheld(field):
    assert sent(**{field: {}, "temperature": 1}) == {"temperature": 1}


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "source": {"type": "url", "url": LINK}},
        {"type": "tool_result", "content": [{"source": {"type": "url", "url": LINK}}]},
        {"type": "image_url", "image_url": {"url": LINK}},
        {"type": "input_file", "file_url": LINK},
        {"type": "function_call_output", "output": [{"image_url": LINK}]},
        {"type": "file", "file": {"file_data": LINK}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": REMOTE[0]}},
    ],
)
def test_content_that_needs_the_providers_network_is_refused(block):
    with pytest.raises(Refused):
        sent(messages=[{"role": "user", "content": [block]}])


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text", "text": LINK},
        {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
        {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
        {"type": "tool_use", "input": {"type": "url", "image_url": LINK, "tools": REMOTE}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": LOCAL[0]}},
    ],
)
def test_other_content_passes(block):
    messages = [{"role": "user", "content": [block]}]
    assert sent(messages=messages) == {"messages": messages}


@pytest.mark.parametrize(
    "model", ["gpt-5-search-api", "openai/gpt-5:online", "perplexity/sonar", "m@preset/web"]
)
def test_a_model_that_searches_by_itself_is_refused(model):
    with pytest.raises(Refused):
        sent(model=model)
