"""Chest X-rays of young children (Kermany et al., 2018), from which a model learns to recognize a child."""

from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.readers.image_index import ImageIndex
from wetread.datasets.splits import assign_seeded_split

NAME = "children"
DIRECTORY_NAME = "children"
CREDIT = "Pediatric chest X-rays (Kermany et al., 2018), CC BY 4.0"


def read_children(directory: Path, seed: int) -> Dataset:
    """Read every image under `directory` as a frontal image of a young child, without labels."""
    index = ImageIndex(directory)
    examples = tuple(
        Example(
            id=f"child-{name}",
            source=NAME,
            patient=name,
            split=assign_seeded_split(name, seed),
            images=index.find_images([(name, "frontal")]),
            is_child=True,
        )
        for name in index.list_keys()
    )
    return Dataset(NAME, examples, index.format_notes(), credit=CREDIT)
