"""Generate the reference of the commands from their Typer definitions."""

from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

from scripts.reference.markdown import format_page, format_table
from wetread.cli import app

_METAVARS = {int: "N", float: "NUMBER", Path: "PATH"}
_INTRODUCTION = """\
`wetread COMMAND --help` prints the same information. Results go to standard output or `--out`, and
messages to standard error. The exit status is 0 on success, 1 if some of the work failed, and 2 for an
invalid call or input."""


def list_commands() -> dict[tuple[str, ...], Any]:
    """Return every command and group by its path of subcommand names. The root's path is empty."""

    def walk_commands(path: tuple[str, ...], command: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
        yield path, command
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from walk_commands((*path, name), subcommand)

    return dict(walk_commands((), typer.main.get_command(app)))


def render_commands_page() -> str:
    """Return the page as Markdown."""
    commands = {" ".join(("wetread", *path)): command for path, command in list_commands().items()}
    index_rows = [
        (f"[`{name}`](#{name.replace(' ', '-')})", command.help.partition("\n\n")[0])
        for name, command in commands.items()
        if not hasattr(command, "commands")
    ]
    blocks = [_INTRODUCTION, format_table(("command", "purpose"), index_rows)]
    for name, command in commands.items():
        description, _, example = command.help.partition("Example: ")
        parameters = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
        annotations = get_type_hints(command.callback) if command.callback else {}
        rows = [_describe_parameter(parameter, annotations.get(parameter.name)) for parameter in parameters]
        blocks += [
            f"## {name}",
            description.strip(),
            example and f"```console\n{example.strip()}\n```",
            format_table(("parameter", "default", "meaning"), rows),
        ]
    return format_page("Commands", blocks)


def _describe_parameter(parameter: Any, annotation: Any) -> tuple[str, str, str]:
    value_type = _get_value_type(annotation)
    choices = list(value_type) if isinstance(value_type, EnumType) else get_args(value_type)
    if parameter.param_type_name == "argument":
        usage = parameter.metavar or parameter.name.upper()
    else:
        usage = ", ".join([*parameter.opts, *parameter.secondary_opts])
        if not parameter.is_flag:
            usage += " " + (parameter.metavar or _METAVARS.get(value_type, "NAME" if choices else "TEXT"))
    sentences = [parameter.help or ""]
    if choices:
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if getattr(parameter, "multiple", False):
        sentences.append("May be repeated.")
    if parameter.envvar:
        sentences.append(f"Also read from `{parameter.envvar}`.")
    return f"`{usage}`", _describe_default(parameter), " ".join(sentences)


def _describe_default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.default is None or parameter.default is False:
        return ""
    return f"`{parameter.default}`"


def _get_value_type(annotation: Any) -> Any:
    """Return the type of one value of an optional or repeated parameter."""
    while get_args(annotation) and get_origin(annotation) is not Literal:
        annotation = get_args(annotation)[0]
    return annotation
