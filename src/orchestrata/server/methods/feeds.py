"""The method that says how far behind each feed is."""

from orchestrata.domain import requests as rq
from orchestrata.server.caller import Caller
from orchestrata.server.feeds import feeds_of
from orchestrata.server.methods.table import TABLE


@TABLE.add("feed.list", token="read")
async def list_feeds(caller: Caller, params: rq.Params) -> list[rq.FeedStatus]:
    return feeds_of(caller.kernel.services).statuses()
