"""`wetread train`."""

from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.output import DeviceOption


def _list_recipes(is_requested: bool) -> None:
    if is_requested:
        from wetread.recipes.recipe import list_builtin_recipes, load_recipe

        for name in list_builtin_recipes():
            print(f"{name:<20}{load_recipe(name).description}")
        raise typer.Exit


def train(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe or a TOML file.")],
    data: Annotated[list[Path], typer.Argument(help="Directories of public sets, or your own tables.")],
    out: Annotated[Path, typer.Option(help="The model directory to write. It must be new or empty.")],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
    ] = None,
    labels: Annotated[
        str,
        typer.Option(metavar="NAME,NAME", help="Binary columns of your table to learn as further findings."),
    ] = "",
    checkpoints: Annotated[
        Path | None,
        typer.Option(help="Where to keep checkpoints. By default beside --out."),
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Keep a frozen encoder's features here, for other runs to share.")
    ] = None,
    device: DeviceOption = "auto",
    list_recipes: Annotated[
        bool, typer.Option("--list", is_eager=True, callback=_list_recipes, help="Show the built-in recipes.")
    ] = False,
) -> None:
    """Train a model. After an interruption, the same command resumes from the last epoch.

    Example: wetread train fine-tune studies.csv --labels Tuberculosis --out my-model
    """
    from wetread.training.train import train

    train(
        recipe, data, out, overrides or (), labels=labels, checkpoints=checkpoints, cache=cache, device=device
    )
