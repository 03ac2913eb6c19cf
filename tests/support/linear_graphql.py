"""GraphQL over dictionaries, with Linear's paging, filters and points, and no schema.

A list is a connection, and a function is a field with arguments. Fragments are not understood.
"""

import functools
import operator
from datetime import datetime

import graphql

_COMPARATORS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "in": lambda value, given: value in given,
    "eqIgnoreCase": lambda value, given: value.lower() == given.lower(),
    "contains": lambda value, given: given in (value or ""),
    "gte": lambda value, given: datetime.fromisoformat(value) >= datetime.fromisoformat(given),
}


class Refused(Exception):
    pass


def answer(root, request):
    return _select(root, _operation(request["query"]), request.get("variables"))


def complexity(request):
    """A value is 0.1 and an object 1, and a connection's nodes count `first` times, or 50."""

    def points(field, first):
        if not field.selection_set:
            return 0.1
        size = _arguments(field, request.get("variables")).get("first", 50)
        own = 1 + sum(points(inner, size) for inner in field.selection_set.selections)
        return own * first if field.name.value in ("nodes", "edges") else own

    return sum(points(field, 1) for field in _operation(request["query"]).selection_set.selections)


@functools.lru_cache(maxsize=64)
def _operation(query):
    return graphql.parse(query).definitions[0]


def _arguments(field, variables):
    given = field.arguments or ()
    return {a.name.value: graphql.value_from_ast_untyped(a.value, variables) for a in given}


def _select(record, node, variables):
    if record is None or not node.selection_set:
        return record
    if isinstance(record, tuple):
        return [_select(each, node, variables) for each in record]
    result = {}
    for field in node.selection_set.selections:
        value = record.get(field.name.value)
        if callable(value):
            value = value(**_arguments(field, variables))
        elif isinstance(value, list):
            value = _page(value, **_arguments(field, variables))
        key, value = (field.alias or field.name).value, _select(value, field, variables)
        result[key] = result[key] | value if isinstance(result.get(key), dict) else value
    return result


def _page(records, filter=None, first=50, after=None, **_):
    """A cursor is a place in the whole list."""
    places = range(int(after or 0), len(records))
    matching = (place for place in places if _matches(records[place], filter or {}))
    page = [place for _, place in zip(range(first), matching, strict=False)]
    more = next(matching, None) is not None
    return {
        "nodes": tuple(records[place] for place in page),
        "edges": tuple({"node": records[place]} for place in page),
        "pageInfo": {"hasNextPage": more, "endCursor": str(page[-1] + 1) if page else None},
    }


def _matches(value, filter):
    def holds(key, given):
        if key in ("and", "or"):
            return (all if key == "and" else any)(_matches(value, each) for each in given)
        if key in _COMPARATORS:
            return _COMPARATORS[key](value, given)
        return value is not None and _matches(value.get(key), given)

    return all(holds(key, given) for key, given in filter.items())
