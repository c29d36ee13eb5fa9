"""Parse the manual's pages and the commands in their examples."""

import re
import shlex
import textwrap
from functools import cache
from itertools import pairwise
from pathlib import Path

from scripts.reference import commands

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md")
    for path in sorted(ROOT.glob(pattern))
}

_CODE_BLOCK_PATTERN = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_SHELL_OPERATOR_PATTERN = re.compile(r" (?:&&|\|) ")
_REDIRECTION_PATTERN = re.compile(r" (?:>>?|<) \S+| &$")

list_commands = cache(commands.list_commands)


def get_code_blocks(page, language):
    return [
        textwrap.dedent(code) for tag, code in _CODE_BLOCK_PATTERN.findall(PAGES[page]) if tag == language
    ]


def find_pages_with_code(language):
    return [page for page in PAGES if get_code_blocks(page, language)]


def get_prose(page):
    return _CODE_BLOCK_PATTERN.sub("", PAGES[page])


def get_code_spans(page):
    """Return the inline code in the page's prose."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", get_prose(page))]


def get_shell_commands(page, language="sh"):
    """Return the words of each command in the page's shell blocks, without redirections."""
    script = "".join(get_code_blocks(page, language)).replace("\\\n", " ")
    lines = _SHELL_OPERATOR_PATTERN.sub("\n", script).splitlines()
    return [
        words for line in lines if (words := shlex.split(_REDIRECTION_PATTERN.sub("", line), comments=True))
    ]


def get_wetread_arguments(words):
    """Return the arguments that a command passes to wetread, or None if it runs another program."""
    if Path(words[0]).name == "wetread":
        return words[1:]
    for index in range(len(words)):
        if words[index : index + 2] == ["-m", "wetread"]:
            return words[index + 2 :]
    return None


def resolve_command_path(arguments):
    """Return the path of the subcommand that `arguments` call."""
    return max((path for path in list_commands() if tuple(arguments[: len(path)]) == path), key=len)


def list_options(command):
    """Return the list of flags of each option."""
    all_flags = ([*parameter.opts, *parameter.secondary_opts] for parameter in command.params)
    return [flags for flags in all_flags if flags[0].startswith("-")]


def parse_arguments(arguments):
    """Return the parameter values that the real command parses from `arguments`, without running it."""
    path = resolve_command_path(arguments)
    command, remaining = list_commands()[path], arguments[len(path) :]
    if remaining == ["--help"]:
        return {}
    # Eager options take effect during parsing, and one of them writes to the shell's startup file.
    if not path or any(parameter.is_eager and parameter.opts == remaining for parameter in command.params):
        assert remaining in list_options(command), f"wetread has no option {remaining}"
        return {}
    return command.make_context(" ".join(path), remaining).params


def get_option_values(arguments, flag):
    """Return each value that `arguments` give to the option `flag`."""
    return [value for word, value in pairwise(arguments) if word == flag]
