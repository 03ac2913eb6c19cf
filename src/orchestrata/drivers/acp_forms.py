"""An ACP agent's form, filled in by a person one field at a time."""

from typing import Any

from msgspec import Struct, field

from orchestrata.drivers.base import Listener
from orchestrata.drivers.person import choice
from orchestrata.drivers.questions import ANSWER_LATER


class _Option(Struct):
    const: str
    title: str = ""


class _Field(Struct, rename="camel"):
    type: str = "string"
    title: str | None = None
    description: str | None = None
    enum: list[str] | None = None
    one_of: list[_Option] | None = None
    any_of: list[_Option] | None = None
    items: "_Field | None" = None

    @property
    def options(self) -> dict[str, Any]:
        """Each value that it takes, by its label. Empty if it does not list them."""
        if self.type == "boolean":
            return {"Yes": True, "No": False}
        if self.items:
            return {label: [value] for label, value in self.items.options.items()}
        titled = {each.title or each.const: each.const for each in self.one_of or self.any_of or ()}
        return titled | {value: value for value in self.enum or ()}


class _Schema(Struct):
    properties: dict[str, _Field] = field(default_factory=dict)
    required: list[str] | None = None


class Form(Struct, rename="camel"):
    message: str
    requested_schema: _Schema = field(default_factory=_Schema)

    async def fill(self, listener: Listener) -> dict[str, object]:
        """One that wants anything but text and choices is declined."""
        schema, content = self.requested_schema, {}
        wanted = {n: f for n, f in schema.properties.items() if n in (schema.required or [n])}
        if not wanted or not all(f.options or f.type == "string" for f in wanted.values()):
            return {"action": "decline"}
        for name, each in wanted.items():
            text = "\n".join(filter(None, (self.message, each.title, each.description)))
            if options := each.options:
                chosen = await choice(listener, text, list(options))
                answer = ANSWER_LATER if chosen is None else list(options.values())[chosen]
            else:
                answer = await listener.ask(text)
            if answer == ANSWER_LATER:
                return {"action": "cancel"}
            content[name] = answer
        return {"action": "accept", "content": content}
