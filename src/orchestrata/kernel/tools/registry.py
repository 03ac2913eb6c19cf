"""Named operations, each with a schema and a handler: the shape of RPC methods and agent tools."""

import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

import msgspec

from orchestrata.domain.errors import UsageError

Context = TypeVar("Context")
Handler = TypeVar("Handler", bound=Callable[[Any, Any], Awaitable[Any]])

_BOUND = re.compile(r"Expected `(\w+)`(?: of length)? ([<>])= (\d+) - at `\$\.(.+)`")


class UnknownName(UsageError):
    pass


class BadArguments(UsageError):
    pass


class Entry(NamedTuple):
    schema: type[msgspec.Struct]
    handler: Callable[[Any, Any], Awaitable[Any]]
    serves: Callable[[Any], bool]


class Registry(Generic[Context]):
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    def add(
        self, name: str, serves: Callable[[Context], bool] = lambda _: True
    ) -> Callable[[Handler], Handler]:
        """Register a handler. The type of its `params` argument is its schema."""

        def register(handler: Handler) -> Handler:
            self.entries[name] = Entry(get_type_hints(handler)["params"], handler, serves)
            return handler

        return register

    async def call(self, name: str, context: Context, arguments: object) -> Any:
        if name not in self.entries:
            raise UnknownName(
                f"There is no `{name}`.", "After an upgrade, run `orchestrata stop` once."
            )
        return await self.entries[name].handler(context, self.parse(name, arguments))

    def as_tool(self, name: str) -> dict[str, object]:
        """As MCP lists it. The schema is inlined, as not every model's API follows references."""
        shape, handler, _ = self.entries[name]
        whole = msgspec.json.schema(shape)["$defs"][shape.__name__]
        schema = {key: value for key, value in whole.items() if key not in ("title", "description")}
        return {"name": name, "description": inspect.getdoc(handler), "inputSchema": schema}

    def parse(self, name: str, arguments: object) -> msgspec.Struct:
        try:
            return msgspec.convert(arguments, self.entries[name].schema)
        except msgspec.ValidationError as error:
            raise _out_of_bounds(str(error)) or BadArguments(
                f"Bad arguments for `{name}`: {error}."
            ) from error


def _out_of_bounds(error: str) -> BadArguments | None:
    """msgspec's message about a bound, in plain words, since a CLI user can exceed one."""
    match found.groups() if (found := _BOUND.fullmatch(error)) else None:
        case "str", ">", "1", name:
            return BadArguments(f"`{name}` is empty.", "Give it some text.")
        case "str", "<", most, name:
            return BadArguments(f"`{name}` is longer than {int(most):,} characters.", "Shorten it.")
        case "array", "<", most, name:
            return BadArguments(f"`{name}` has more than {most} items.", "Give fewer.")
        case "int", side, bound, name:
            which = "at most" if side == "<" else "at least"
            return BadArguments(f"`{name}` must be {which} {int(bound):,}.")
    return None
