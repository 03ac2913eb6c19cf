"""A query that stays inside the project, written afresh from what an agent asked for.

Lists are given a filter. A single object is made to say whose it is, and is dropped from the reply
if it is another's. None of the agent's own text is sent, but for names and values.
"""

from collections.abc import Iterator
from typing import Any

from orchestrata.domain.errors import UsageError
from orchestrata.domain.text import one_line
from orchestrata.trackers.common import dig
from orchestrata.trackers.linear import reach
from orchestrata.trackers.linear.client import Json
from orchestrata.trackers.linear.project import IDENTIFIER
from orchestrata.trackers.linear.selection import Field

_OWNER = "orchestrataOwner"
_SCHEMA = "the schema"


class Confined:
    def __init__(self, root: str, fields: list[Field], project_id: str, team_id: str) -> None:
        self._project_id, self._team_id = project_id, team_id
        self._declared: list[str] = []
        self.variables: Json = {}
        self.withheld = False
        body = self._selection(root, fields, inside=False)
        declared = f"({', '.join(self._declared)})" if self._declared else ""
        self.query = f"{root.lower()}{declared} {{ {body} }}"

    def pruned(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.pruned(each) for each in value]
        if not isinstance(value, dict):
            return value
        if _OWNER in value:
            owner = value[_OWNER]
            while isinstance(owner, dict):
                owner = next(iter(owner.values()), None)
            if owner not in (self._project_id, self._team_id):
                self.withheld = True
                return None
        return {key: self.pruned(each) for key, each in value.items() if key != _OWNER}

    def _selection(self, parent: str, fields: list[Field], inside: bool = True) -> str:
        return " ".join(self._field(parent, field, inside) for field in fields)

    def _field(self, parent: str, field: Field, inside: bool) -> str:
        if field.key == _OWNER:
            raise UsageError(f"The alias `{_OWNER}` is taken.", "Choose another.")
        # Symphony's skill asks for an issue's `links`, which the schema calls attachments.
        name = "attachments" if (parent, field.name) == ("Issue", "links") else field.name
        if not field.fields:
            _check_value(parent, name)
            return f"{field.key}: {name}"
        kind = _kind(parent, name)
        body = self._selection(kind, field.fields)
        if kind == "Issue" or (kind in reach.OWNERS and not inside):
            body += f" {_OWNER}: {' { '.join(reach.OWNERS[kind])}"
            body += " }" * (len(reach.OWNERS[kind]) - 1)
        arguments = ", ".join(self._arguments(parent, kind, field, inside))
        return f"{field.key}: {name}{f'({arguments})' if arguments else ''} {{ {body} }}"

    def _arguments(self, parent: str, kind: str, field: Field, inside: bool) -> Iterator[str]:
        given, node = dict(field.arguments), kind.strip("[]")
        types = reach.ARGUMENTS | {"filter": f"{node}Filter"}
        if parent == "Mutation":
            types["input"] = f"{field.name[0].upper()}{field.name[1:]}Input!"
        filters = [_filter(given.pop("filter"))] if "filter" in given else []
        if kind == "[Issue]" or (kind != node and not inside):
            filters.append(self._own(node))
        if filters:
            given["filter"] = {"and": filters}
        for name, value in given.items():
            if name not in types:
                cure = f"Arguments may be {', '.join(types)}."
                raise UsageError(f"The argument `{name}` is not allowed.", cure)
            yield f"{name}: {self._variable(types[name], value)}"

    def _own(self, node: str) -> Json:
        path = reach.OWNERS[node]
        own: Json = {"eq": self._team_id if node == "Team" or "team" in path else self._project_id}
        for key in reversed(path):
            own = {key: own}
        return own

    def _variable(self, type: str, value: object) -> str:
        """Equal values share one: a field that is asked for twice needs equal arguments."""
        for name, known in self.variables.items():
            if known == value and f"${name}: {type}" in self._declared:
                return f"${name}"
        name = f"v{len(self.variables)}"
        self.variables[name] = value
        self._declared.append(f"${name}: {type}")
        return f"${name}"


def _kind(parent: str, name: str) -> str:
    if parent == _SCHEMA or (parent == "Query" and name in ("__schema", "__type")):
        return _SCHEMA
    node = parent.strip("[]").removesuffix("Edge")
    if parent.startswith("["):
        edges = {"nodes": node, "edges": f"{node}Edge", "pageInfo": "PageInfo"}
    else:
        edges = {"node": node} if parent.endswith("Edge") else reach.EDGES.get(parent, {})
    if name not in edges:
        raise UsageError(
            f"`{name}` of {parent} is not allowed: only this project's issues may be read.",
            f"From {parent} you may follow {', '.join(edges) or 'nothing'}.",
        )
    return edges[name]


def _check_value(parent: str, name: str) -> None:
    if parent in reach.VALUES and name not in ("__typename", *reach.VALUES[parent].split()):
        known = [*reach.VALUES[parent].split(), *reach.EDGES.get(parent, {})]
        raise UsageError(f"`{name}` of {parent} is not allowed.", f"Ask for {', '.join(known)}.")


def _filter(value: Any) -> Any:
    if isinstance(value, list):
        return [_filter(each) for each in value]
    if not isinstance(value, dict):
        return value
    # Symphony's skill filters by `identifier`, which the schema knows as a team and a number.
    if parts := IDENTIFIER.fullmatch(str(dig(value, "identifier", "eq"))):
        rest = [{key: each} for key, each in value.items() if key != "identifier"]
        named = {"team": {"key": {"eqIgnoreCase": parts[1]}}, "number": {"eq": int(parts[2])}}
        return {"and": [named, *_filter(rest)]}
    if refused := [key for key in value if key not in reach.FILTER_KEYS.split()]:
        cause = f"A filter on `{one_line(refused[0], 40)}` is not allowed."
        raise UsageError(cause, f"A filter may use: {reach.FILTER_KEYS}.")
    return {key: _filter(each) for key, each in value.items()}
