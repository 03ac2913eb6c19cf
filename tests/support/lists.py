"""Each kind of provider's list of models, in the shape and pages that it documents."""

import contextlib
import json

from support.model import ScriptedModel, _Handler


class ListingModel(ScriptedModel):
    """`pages` has the reply for each path with its query. `/api/show` is followed by the model."""

    def __init__(self, pages, steps=(), key=None):
        super().__init__(steps, key)
        self.pages = pages

    def _talk(self, connection, address):
        with connection, contextlib.suppress(ConnectionError):
            _ListingHandler(connection, address, self)


class _ListingHandler(_Handler):
    def do_GET(self, suffix=""):
        page = self.server.pages.get(self.path + suffix)
        if not self.server.accepts(self.headers):
            self._send_json(401, {"error": {"message": "Bad key."}})
        else:
            self._send_json(404 if page is None else 200, page)

    def do_POST(self):
        if self.path == "/api/show":
            self.do_GET(" " + json.loads(self._read_body())["model"])
        else:
            super().do_POST()


def priced(name, prompt="0", completion="0", window=8000, outputs=("text",), **charges):
    """As OpenRouter lists a model."""
    return {
        "id": name,
        "context_length": 2 * window,
        "top_provider": {"context_length": window},
        "architecture": {"output_modalities": outputs},
        "pricing": {"prompt": prompt, "completion": completion, **charges},
        "supported_parameters": ["tools"],
    }
