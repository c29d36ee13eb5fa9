"""Rewrite the generated reference pages."""

from pathlib import Path

from scripts.reference import GENERATED_PAGES

for page, render_page in GENERATED_PAGES.items():
    (Path(__file__).parents[2] / page).write_text(render_page(), encoding="utf-8", newline="\n")
    print(f"wrote {page}")
