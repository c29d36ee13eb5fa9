"""The labelers that read reports for clinical efficacy: wetread's rules, or CheXbert."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wetread.errors import WetreadError
from wetread.evaluation.inputs.parallel_labeling import label_reports
from wetread.language.labeler import Label, Labeler
from wetread.metrics.learned import CheXbert
from wetread.observations import State


class ReportLabeler:
    """Labels each distinct text once, whichever system wrote it.

    Args:
        labeler: "wetread" (the default), "chexbert" or "chexbert=CHECKPOINT".
        phrases: A TOML file of additional phrases for wetread's labeler.
        use_processes: Whether wetread's labeler may spread many reports over processes.
        device: Where CheXbert runs.

    Raises:
        WetreadError: If `labeler` is unknown, or CheXbert is unavailable or is given `phrases`.
    """

    def __init__(
        self,
        labeler: str | None = None,
        phrases: str | os.PathLike[str] | None = None,
        *,
        use_processes: bool = False,
        device: str = "auto",
    ) -> None:
        kind, _, checkpoint = (labeler or "wetread").partition("=")
        self._chexbert = None
        self.name = f"wetread's labeler with {phrases}" if phrases else "wetread's labeler"
        if kind.lower() == "chexbert":
            if phrases:
                raise WetreadError("--phrases is for wetread's labeler, not for CheXbert")
            self._chexbert = CheXbert(checkpoint or None, device)
            self.name = f"CheXbert ({self._chexbert.model})"
        elif labeler not in (None, "wetread"):
            raise WetreadError(
                f'there is no labeler "{labeler}"; use wetread, chexbert or chexbert=CHECKPOINT'
            )
        self._phrases = Path(phrases) if phrases else None
        self._rule_labeler = Labeler(self._phrases)
        self._use_processes = use_processes
        self._rule_labels: dict[str, Mapping[str, Label]] = {}
        self._chexbert_states: dict[str, Mapping[str, State]] = {}

    def label_states(self, texts: Sequence[str]) -> list[Mapping[str, State] | None]:
        """Return the states that each text mentions, by the chosen labeler. An empty text gives None."""
        states: Iterable[Mapping[str, State]]
        if self._chexbert:
            new_texts = [text for text in dict.fromkeys(texts) if text and text not in self._chexbert_states]
            self._chexbert_states.update(zip(new_texts, self._chexbert.label_all(new_texts), strict=True))
            states = (self._chexbert_states.get(text, {}) for text in texts)
        else:
            states = (
                {name: label.state for name, label in labels.items()}
                for labels in self.label_with_rules(texts)
            )
        return [text_states if text else None for text, text_states in zip(texts, states, strict=True)]

    def label_with_rules(self, texts: Sequence[str]) -> list[Mapping[str, Label]]:
        """Return each text's labels by wetread's labeler, the only one that extracts attributes."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._rule_labels]
        labels: Iterable[Mapping[str, Label]]
        if self._use_processes and new_texts:
            reports = label_reports((("", text) for text in new_texts), self._phrases)
            labels = (report.labels for report in reports)
        else:
            labels = map(self._rule_labeler.label, new_texts)
        self._rule_labels.update(zip(new_texts, labels, strict=True))
        return [self._rule_labels[text] for text in texts]
