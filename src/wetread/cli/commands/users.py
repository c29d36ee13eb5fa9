"""`wetread users`."""

import sys
from typing import Annotated

import typer

from wetread.cli.commands.serve import DEFAULT_DATA_DIRECTORY, DataOption
from wetread.errors import WetreadError

_ROLE_HELP = "viewer, radiologist, service, monitor or admin."
_PROGRAM_ROLES = ("service", "monitor")

_NameArgument = Annotated[str, typer.Argument(help="The account's name.")]
_PasswordStdinOption = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from the first line of standard input.")
]

users_app = typer.Typer(
    no_args_is_help=True,
    help="Manage the service's accounts and API tokens.\n\nExample: wetread users add ada --role radiologist",
)


@users_app.command("add")
def run_add(
    name: _NameArgument,
    role: Annotated[str, typer.Option(help=_ROLE_HELP)],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    password_stdin: _PasswordStdinOption = False,
) -> None:
    """Create an account. Once a store has one, every request needs one.

    In a terminal it asks for a person's password. An account without a password can use only API tokens.

    Example: wetread users add ada --role radiologist
    """
    from wetread import service

    has_password = password_stdin or (sys.stdin.isatty() and role not in _PROGRAM_ROLES)
    user = service.add_user(data, name, role, _read_password(password_stdin) if has_password else None)
    hint = (
        "" if has_password else " It has no password: see `wetread users token` and `wetread users password`."
    )
    print(f"Added {user.name} as {user.role} to {data}.{hint}", file=sys.stderr)


@users_app.command("list")
def run_list(data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    """List the accounts and the ids of their API tokens.

    Example: wetread users list
    """
    from rich.console import Console
    from rich.table import Table

    from wetread import service

    table = Table("Name", "Role", "Status", "Sign-in", "Tokens", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for user in service.list_users(data):
        methods = {"password": user.has_password, "single sign-on": user.single_sign_on}
        table.add_row(
            user.name,
            user.role,
            "disabled" if user.disabled else "enabled",
            ", ".join(method for method, is_available in methods.items() if is_available) or "tokens only",
            ", ".join(f"{token.id} {token.label}".strip() for token in user.tokens),
        )
    Console(markup=False, emoji=False).print(table)


@users_app.command("token")
def run_token(
    name: _NameArgument,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    label: Annotated[str, typer.Option(help="What the token is for.")] = "",
) -> None:
    """Print a new API token, for the header `Authorization: Bearer TOKEN`. It is not shown again.

    Example: wetread users token ris --label "RIS interface"
    """
    from wetread import service

    print(service.create_token(data, name, label))


@users_app.command("revoke")
def run_revoke(
    name: _NameArgument,
    token_id: Annotated[int, typer.Argument(help="The token's id, from `wetread users list`.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Revoke an API token.

    Example: wetread users revoke ris 1
    """
    from wetread import service

    service.revoke_token(data, name, token_id)


@users_app.command("password")
def run_password(
    name: _NameArgument,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    password_stdin: _PasswordStdinOption = False,
) -> None:
    """Set an account's password, which ends its sessions.

    Example: wetread users password ada
    """
    from wetread import service

    service.update_user(data, name, password=_read_password(password_stdin))


@users_app.command("role")
def run_role(
    name: _NameArgument,
    role: Annotated[str, typer.Argument(help=_ROLE_HELP)],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Change an account's role.

    Example: wetread users role ada viewer
    """
    from wetread import service

    service.update_user(data, name, role=role)


@users_app.command("disable")
def run_disable(name: _NameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    """Disable an account, which ends its sessions and suspends its tokens.

    Example: wetread users disable ada
    """
    from wetread import service

    service.update_user(data, name, disabled=True)


@users_app.command("enable")
def run_enable(name: _NameArgument, data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    """Enable a disabled account.

    Example: wetread users enable ada
    """
    from wetread import service

    service.update_user(data, name, disabled=False)


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise WetreadError("standard input is not a terminal; pipe the password in and give --password-stdin")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
