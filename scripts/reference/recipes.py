"""Generate the reference of the recipe keys from the recipe's schema."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from scripts.reference.markdown import format_page, format_table, parse_entries, split_docstring
from wetread.recipes.recipe import Recipe, list_builtin_recipes, load_recipe

_INTRODUCTION = """\
A recipe is a TOML file that names a system's parts and their settings. `extends = "NAME"` starts from a
built-in recipe, and `--set KEY=VALUE` overrides one key. [Training](../guides/training.md) shows how to
use them. The defaults below apply where neither the recipe nor the one that it extends sets a key."""
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def render_recipes_page() -> str:
    """Return the page as Markdown."""
    recipe_rows = [(f"`{name}`", load_recipe(name).description) for name in list_builtin_recipes()]
    blocks = [_INTRODUCTION, "## Built-in recipes", format_table(("recipe", "description"), recipe_rows)]
    return format_page("Recipe keys", [*blocks, *_format_section(Recipe, "")])


def _format_section(model: type[BaseModel], prefix: str) -> Iterator[str]:
    descriptions: dict[str, str] = {}
    for base in reversed(model.__mro__):
        _, sections = split_docstring(inspect.cleandoc(base.__doc__ or ""))
        descriptions |= parse_entries(sections.get("Attributes", ""))
    schema = model.model_json_schema()
    if "$ref" in schema:  # a recursive model's schema is one of its own definitions
        schema = schema["$defs"][model.__name__]
    rows, subsections = [], {}
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            subsections[f"{prefix}{name}."] = type(default)
            continue
        default_text = (
            "required" if field.is_required() else f"`{json.dumps('none' if default is None else default)}`"
        )
        description = field.description or descriptions.get(name, "")
        rows.append(
            (f"`{prefix}{name}`", _describe_values(schema["properties"][name]), default_text, description)
        )
    yield f"## [{prefix.rstrip('.')}]" if prefix else "## Top-level keys"
    yield split_docstring(inspect.cleandoc(model.__doc__ or ""))[0]
    yield format_table(("key", "values", "default", "meaning"), rows)
    for subsection_prefix, subsection in subsections.items():
        yield from _format_section(subsection, subsection_prefix)


def _describe_values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(
            _describe_values(option) for option in schema["anyOf"] if option != {"type": "null"}
        )
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema.get("type", "object") == "object":
        return "table"
    bounds = [f"{symbol} {schema[keyword]:g}" for keyword, symbol in _BOUNDS.items() if keyword in schema]
    return " ".join([schema["type"], ", ".join(bounds)]).strip()
