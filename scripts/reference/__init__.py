"""Generators of the manual's reference pages. `python -m scripts.reference` rewrites them."""

from scripts.reference.commands import render_commands_page
from scripts.reference.python_api import render_python_page
from scripts.reference.recipes import render_recipes_page

GENERATED_PAGES = {
    "docs/reference/commands.md": render_commands_page,
    "docs/reference/python.md": render_python_page,
    "docs/reference/recipes.md": render_recipes_page,
}
