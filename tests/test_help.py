"""Each command's help has an example that parses, and shell completion works."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from support.manual import list_commands, parse_arguments, resolve_command_path


@pytest.mark.parametrize("path", list_commands(), ids=lambda path: " ".join(("wetread", *path)))
def test_help_has_example_of_own_command(path, run_command):
    exit_code, stdout, _ = run_command(*path, "--help")
    assert exit_code == 0 and "Example" in stdout
    example = shlex.split(list_commands()[path].help.partition("Example: wetread ")[2])
    assert resolve_command_path(example)[: len(path)] == path
    assert parse_arguments(example)


def test_help_describes_every_parameter():
    parameters = (
        (path, parameter) for path, command in list_commands().items() for parameter in command.params
    )
    assert [(path, parameter.name) for path, parameter in parameters if not parameter.help] == []


@pytest.mark.slow
@pytest.mark.integration
def test_bash_completes_commands_options_and_choices(tmp_path):
    bash = shutil.which("bash") or pytest.skip("bash is not installed")
    (launcher := tmp_path / "wetread").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m wetread "$@"\n')
    launcher.chmod(0o755)
    script = """
        wetread --install-completion > /dev/null
        source ~/.bashrc
        function=$(complete -p wetread | sed -E 's/.*-F ([^ ]+).*/\\1/')
        complete_line() {
            COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $function wetread; echo "${COMPREPLY[*]}"
        }
        IFS=' '
        complete_line wetread rep
        complete_line wetread data ''
        complete_line wetread report --form
        complete_line wetread report --format js
        complete_line wetread score con
        complete_line wetread report exam
    """
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        [bash, "-ec", script], env=environment, capture_output=True, text=True, check=True
    )
    # If wetread has no completions, as for a path, bash falls back to file names.
    assert result.stdout.splitlines() == ["report", "check fetch", "--format", "jsonl", "concepts", ""]
    assert "-o default" in (tmp_path / ".bash_completions/wetread.sh").read_text()
