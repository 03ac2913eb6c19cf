import subprocess
import sys

import pytest

from orchestrata.domain.issues import TrackerError, TrackerSettings
from orchestrata.trackers.registry import tracker_for

KEY = {"LINEAR_API_KEY": "usual-key"}


def linear(env, **provider):
    provider = {"project_slug": "shop", "endpoint": "http://127.0.0.1:1"} | provider
    return tracker_for(TrackerSettings(kind="linear", folder=".", provider=provider), env)


def test_an_unsupported_kind_lists_the_supported_ones():
    with pytest.raises(TrackerError, match=r"unsupported_tracker_kind: `jira`.*folder.*linear"):
        tracker_for(TrackerSettings(kind="jira", folder="."), {})


def test_every_token_is_declared_by_where_it_came_from():
    assert linear(KEY, unknown="kept").secrets == KEY
    assert linear(KEY | {"MINE": " own\r\n"}, api_key="$MINE").secrets == KEY | {"MINE": "own"}
    assert linear({}, api_key="typed").secrets == {"api_key": "typed"}


@pytest.mark.parametrize(
    ("env", "provider", "error"),
    [
        ({}, {}, "missing_tracker_secret.*LINEAR_API_KEY"),
        (KEY | {"MINE": ""}, {"api_key": "${MINE}"}, "missing_tracker_secret.*MINE"),
        ({"LINEAR_API_KEY": "a\nb"}, {}, "invalid_tracker_config.*one line"),
        (KEY, {"project_slug": None}, "invalid_tracker_config.*project_slug` is missing"),
        (KEY, {"project_slug": ["a"]}, "invalid_tracker_config.*project_slug` is not text"),
        (KEY, {"assignee": "$WHO"}, r"invalid_tracker_config.*\$WHO, which is not set"),
        (KEY, {"endpoint": "http://linear.example"}, "invalid_tracker_config.*https"),
        (KEY, {"endpoint": "https://["}, "invalid_tracker_config.*https"),
        (KEY, {"endpoint": "https://linear.example\\graphql"}, "invalid_tracker_config.*https"),
        (KEY, {"tool_reads": "all"}, "invalid_tracker_config.*`workspace`"),
    ],
)
def test_bad_settings_are_named(env, provider, error):
    with pytest.raises(TrackerError, match=error):
        linear(env, **provider)


def test_a_folder_loads_no_other_adapter():
    program = (
        "import sys; from orchestrata.trackers.registry import *\n"
        "tracker_for(TrackerSettings(kind='folder', folder='.'), {})\n"
        "print({'aiohttp', 'graphql'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
