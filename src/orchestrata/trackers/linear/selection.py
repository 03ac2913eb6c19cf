"""An agent's GraphQL as a plain tree of fields, with no fragment, directive or variable left."""

from collections.abc import Iterator
from typing import Any

import graphql
from msgspec import Struct, field

from orchestrata.domain.errors import UsageError

_MAX_TOKENS, _MAX_FIELDS, _DEEPEST = 5000, 1000, 30


class Field(Struct):
    """`key` is its alias, or else its name."""

    key: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    fields: "list[Field]" = field(default_factory=list)


def read(query: str, variables: dict[str, Any]) -> tuple[str, list[Field]]:
    """The kind of operation, and its fields."""
    try:
        document = graphql.parse(query, no_location=True, max_tokens=_MAX_TOKENS)
        operations = [
            d for d in document.definitions if isinstance(d, graphql.OperationDefinitionNode)
        ]
        if len(operations) != 1:
            raise UsageError("A call takes exactly one operation.", "Send each in its own call.")
        reader = _Reader(document, operations[0], variables)
        return operations[0].operation.value, list(reader.fields(operations[0].selection_set, 0))
    except graphql.GraphQLError as error:
        raise UsageError(f"The query is not valid GraphQL. {error.message}") from None
    except RecursionError:
        raise UsageError("The query is nested too deeply.") from None


class _Reader:
    def __init__(
        self,
        document: graphql.DocumentNode,
        operation: graphql.OperationDefinitionNode,
        variables: dict[str, Any],
    ) -> None:
        self._fragments = {
            each.name.value: each
            for each in document.definitions
            if isinstance(each, graphql.FragmentDefinitionNode)
        }
        self._variables = {
            each.variable.name.value: graphql.value_from_ast_untyped(each.default_value)
            for each in operation.variable_definitions or ()
            if each.default_value
        } | variables
        self._count = 0

    def fields(self, selections: graphql.SelectionSetNode | None, depth: int) -> Iterator[Field]:
        """A fragment's type is dropped, so its fields are judged by where they stand."""
        for node in selections.selections if selections else ():
            self._count += 1
            if self._count > _MAX_FIELDS or depth > _DEEPEST:
                raise UsageError("The query is too large or too deep.", "Ask for less.")
            if self._skipped(node):
                continue
            if isinstance(node, graphql.FieldNode):
                inner = list(self.fields(node.selection_set, depth + 1))
                if node.selection_set and not inner:
                    inner = [Field("__typename", "__typename")]
                key = (node.alias or node.name).value
                yield Field(key, node.name.value, self._arguments(node), inner)
            else:
                yield from self.fields(self._spread(node), depth + 1)

    def _spread(self, node: Any) -> graphql.SelectionSetNode:
        if isinstance(node, graphql.InlineFragmentNode):
            return node.selection_set
        if node.name.value not in self._fragments:
            raise UsageError(f"The fragment `{node.name.value}` is not defined.")
        return self._fragments[node.name.value].selection_set

    def _skipped(self, node: Any) -> bool:
        conditions = {d.name.value: self._arguments(d).get("if") for d in node.directives or ()}
        return bool(conditions.get("skip")) or not conditions.get("include", True)

    def _arguments(self, node: graphql.FieldNode | graphql.DirectiveNode) -> dict[str, Any]:
        values = {
            each.name.value: graphql.value_from_ast_untyped(each.value, self._variables)
            for each in node.arguments or ()
        }
        return {name: _given(value) for name, value in values.items() if _is_given(value)}


def _is_given(value: object) -> bool:
    return value is not None and value is not graphql.Undefined


def _given(value: Any) -> Any:
    """Without the variables that were not supplied."""
    if isinstance(value, dict):
        return {key: _given(each) for key, each in value.items() if each is not graphql.Undefined}
    if isinstance(value, list):
        return [_given(each) for each in value if _is_given(each)]
    return value
