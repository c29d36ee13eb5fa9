"""Find the image files that a data set's tables name, whatever their directory and format."""

import os
import re
from collections.abc import Callable, Iterable, KeysView
from pathlib import Path

from wetread.datasets.example import ExampleImage, View
from wetread.datasets.readers.notes import format_note
from wetread.imaging.file_type import IMAGE_SUFFIXES
from wetread.imaging.studies.directory_walk import walk_directory

_SUFFIX_PATTERN = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})+$", re.I)


def get_stem(path: str) -> str:
    """Return a file name without its image suffixes: `1` for both `a/1.dcm.png` and `1.jpg`."""
    return get_nested_stem(path, 0)


def get_nested_stem(path: str, parent_count: int) -> str:
    """Return the stem with its nearest `parent_count` directories, for sets whose file names repeat."""
    parts = path.replace("\\", "/").split("/")
    return _SUFFIX_PATTERN.sub("", "/".join(parts[-1 - parent_count :]))


class ImageIndex:
    """The image files at any depth under a directory, by key.

    Args:
        directory: The directory to search. Hidden files are skipped.
        get_key: Converts a path, or a name in a table, to its key.
        extra_suffixes: Suffixes of other files to index, such as reports.

    Attributes:
        missing_names: The names that `find_images` did not find.
    """

    def __init__(
        self, directory: Path, get_key: Callable[[str], str] = get_stem, extra_suffixes: tuple[str, ...] = ()
    ) -> None:
        self._get_key = get_key
        self._paths: dict[str, str] = {}
        self._shadowed_paths: list[str] = []
        self.missing_names: list[str] = []
        root, hidden_prefix = str(directory), f"{os.sep}."
        for path, _ in walk_directory(root, set()):
            if path.find(hidden_prefix, len(root)) >= 0:
                continue
            is_image = path.lower().endswith(IMAGE_SUFFIXES)
            if is_image or path.endswith(extra_suffixes):
                first_path = self._paths.setdefault(get_key(path), path)
                if is_image and first_path != path:
                    self._shadowed_paths.append(path)

    def list_keys(self) -> KeysView[str]:
        """Return the keys of all indexed files."""
        return self._paths.keys()

    def get_path(self, name: str) -> str | None:
        """Return the path of the file that has the same key as `name`, or None."""
        return self._paths.get(self._get_key(name))

    def find_images(self, names_and_views: Iterable[tuple[str, View | None]]) -> tuple[ExampleImage, ...]:
        """Return the named images that exist, and add the other names to `missing_names`."""
        images = []
        for name, view in names_and_views:
            if path := self.get_path(name):
                images.append(ExampleImage(Path(path), view))
            else:
                self.missing_names.append(name)
        return tuple(images)

    def format_notes(self) -> tuple[str, ...]:
        """Return a note on the images that share a key with an earlier file, if there are any."""
        return format_note("Images skipped because another file has the same stem", self._shadowed_paths)
