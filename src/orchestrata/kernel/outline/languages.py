"""Which nodes of each grammar are symbols."""

import posixpath

from msgspec import Struct


class Language(Struct, frozen=True, kw_only=True):
    """`grammar` names a wheel's module and its function.

    `symbols` are shown up to their body, and `containers` with their members below them.
    `wrappers` only hold symbols. A `bindings` node is shown if it is exported or is a function.
    """

    grammar: tuple[str, str]
    symbols: tuple[str, ...]
    containers: tuple[str, ...]
    wrappers: tuple[str, ...] = ()
    bindings: tuple[str, ...] = ()


def _script(module: str, function: str) -> Language:
    return Language(
        grammar=(module, function),
        symbols=(
            *("function_declaration", "generator_function_declaration", "function_signature"),
            *("function_expression", "arrow_function", "method_definition", "method_signature"),
            *("abstract_method_signature", "property_signature", "call_signature"),
            *("type_alias_declaration", "enum_declaration"),
            *("field_definition", "public_field_definition"),
        ),
        containers=(
            *("class_declaration", "abstract_class_declaration", "class"),
            *("interface_declaration", "internal_module", "module"),
        ),
        wrappers=(
            *("export_statement", "ambient_declaration", "expression_statement"),
            *("lexical_declaration", "variable_declaration"),
        ),
        bindings=("variable_declarator", "assignment_expression"),
    )


_PYTHON = Language(
    grammar=("tree_sitter_python", "language"),
    symbols=("function_definition", "type_alias_statement"),
    containers=("class_definition",),
    wrappers=(
        *("decorated_definition", "expression_statement", "block"),
        *("if_statement", "elif_clause", "else_clause", "try_statement", "except_clause"),
    ),
    bindings=("assignment",),
)
_GO = Language(
    grammar=("tree_sitter_go", "language"),
    symbols=("function_declaration", "method_declaration", "method_elem", "type_alias"),
    containers=("type_spec",),
    wrappers=("type_declaration", "const_declaration", "var_declaration", "var_spec_list"),
    bindings=("const_spec", "var_spec"),
)
_RUST = Language(
    grammar=("tree_sitter_rust", "language"),
    symbols=(
        *("function_item", "function_signature_item", "struct_item", "enum_item", "union_item"),
        *("type_item", "associated_type"),
    ),
    containers=("trait_item", "impl_item", "mod_item", "foreign_mod_item"),
    bindings=("const_item", "static_item"),
)
_BY_SUFFIX = {
    **dict.fromkeys((".py", ".pyi"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _script("tree_sitter_javascript", "language")),
    **dict.fromkeys(
        (".ts", ".mts", ".cts"), _script("tree_sitter_typescript", "language_typescript")
    ),
    ".tsx": _script("tree_sitter_typescript", "language_tsx"),
    ".go": _GO,
    ".rs": _RUST,
}
SUFFIXES = tuple(_BY_SUFFIX)


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])
