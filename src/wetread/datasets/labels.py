"""Operations on a study's labels: policies for uncertain labels, merging, and checking requested names."""

from collections.abc import Mapping, Sequence
from typing import Literal

from wetread.datasets.example import Dataset
from wetread.errors import WetreadError
from wetread.observations import NO_FINDING, OPACITIES, PATHOLOGIES, State

Uncertain = Literal["ones", "zeros", "ignore"]

_UNCERTAIN_REPLACEMENTS: Mapping[Uncertain, State | None] = {
    "ones": State.PRESENT,
    "zeros": State.ABSENT,
    "ignore": None,
}
_LESIONS = ("Mass", "Nodule")
_SUBTYPES = {"Lung Lesion": _LESIONS, "Lung Opacity": (*OPACITIES, *_LESIONS)}


def resolve_uncertain(labels: Mapping[str, State], policy: Uncertain) -> dict[str, State]:
    """Apply one of the CheXpert paper's policies to the uncertain labels.

    Args:
        labels: States by name.
        policy: `"ones"` makes an uncertain label present, `"zeros"` absent, and `"ignore"` masks it.

    Returns:
        The labels, of which none is uncertain.
    """
    replacement = _UNCERTAIN_REPLACEMENTS[policy]
    resolved = {name: replacement if state is State.UNCERTAIN else state for name, state in labels.items()}
    return {name: state for name, state in resolved.items() if state is not None}


def check_labels_present(datasets: Sequence[Dataset], labels: Sequence[str]) -> None:
    """Check that each of the requested `labels` has a value in at least one of `datasets`.

    Raises:
        WetreadError: Naming the first label without a value, and the columns that could have been meant.
    """
    given_labels = {name for dataset in datasets for example in dataset.examples for name in example.labels}
    for label in labels:
        if label not in given_labels:
            columns = {column for dataset in datasets for column in dataset.ignored_columns} | given_labels
            raise WetreadError(
                f'no study has a value for the label "{label}"; '
                f"the labels and unused columns are: {', '.join(sorted(columns)) or 'none'}"
            )


def get_binary_state(is_present: bool) -> State:
    """Return `State.PRESENT` or `State.ABSENT`."""
    return State.PRESENT if is_present else State.ABSENT


def merge_labels(preferred: Mapping[str, State], fallback: Mapping[str, State]) -> dict[str, State]:
    """Merge two sets of labels of one image into a consistent set.

    Args:
        preferred: The more reliable labels, which are all kept.
        fallback: Labels for the remaining names. One that contradicts `preferred` is masked, such as a
            present Nodule beside an absent Lung Lesion.

    Returns:
        The merged labels.
    """
    merged = {**fallback, **preferred}
    contradicted: set[str] = set()
    for name, subtypes in _SUBTYPES.items():
        if preferred.get(name) is State.ABSENT:
            contradicted.update(_select_positive(merged, subtypes))
        elif preferred.get(name) is State.PRESENT and fallback.get(name) is State.ABSENT:
            contradicted.update(subtypes)  # one of them may be present
        if merged.get(name) is State.ABSENT and _select_positive(preferred, subtypes):
            contradicted.add(name)
    if preferred.get(NO_FINDING) is State.PRESENT:
        contradicted.update(_select_positive(merged, (*PATHOLOGIES, *_LESIONS)))
    merged = {name: state for name, state in merged.items() if name in preferred or name not in contradicted}

    if NO_FINDING in fallback and NO_FINDING not in preferred:
        if _select_positive(merged, PATHOLOGIES):
            merged[NO_FINDING] = State.ABSENT
        elif _select_positive(fallback, PATHOLOGIES):
            del merged[NO_FINDING]  # every finding that made the study abnormal was overruled
    return merged


def _select_positive(labels: Mapping[str, State], names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in labels and labels[name].positive]
