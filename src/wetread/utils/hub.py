"""Distinguish a Hugging Face repository ID from a local path."""

import os
from pathlib import Path


def is_repository(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` has the form `owner/repository` and `owner` is not a local directory.

    A `Path` object, or a string with path syntax such as `./a/b`, is never a repository ID.
    """
    path = Path(name)
    return name == path.as_posix() and len(path.parts) == 2 and not path.parent.exists()
