"""Format labeled reports as text, JSON Lines or CSV."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from wetread.formats.tabular.rows import format_csv_lines, format_json_lines
from wetread.language.labeler import Label
from wetread.observations import OBSERVATIONS
from wetread.utils.progress import escape_control_characters


@dataclass(frozen=True)
class LabeledReport:
    """A report's ID and text, and the label of each observation that it mentions."""

    id: str
    text: str
    labels: Mapping[str, Label]


def format_jsonl(reports: Iterable[LabeledReport]) -> Iterator[str]:
    """Return one JSON line per report, with the state and evidence spans of each label."""
    return format_json_lines(map(_make_record, reports))


def format_csv(reports: Iterable[LabeledReport]) -> Iterator[str]:
    """Return a header and one line per report, with the state of each observation."""
    rows = (
        {"id": report.id} | {name: label.state for name, label in report.labels.items()} for report in reports
    )
    return format_csv_lines(("id", *OBSERVATIONS), rows)


def format_text(reports: Iterable[LabeledReport]) -> Iterator[str]:
    """Yield one block per report, with the state and quoted evidence of each label."""
    for report in reports:
        lines = [report.id]
        for name, label in report.labels.items():
            quotes = dict.fromkeys(" ".join(report.text[start:end].split()) for start, end in label.evidence)
            lines.append(f"  {name:<28}{label.state:<11}{'; '.join(quotes)}")
        if not report.labels:
            lines.append("  nothing mentioned")
        yield "\n".join(map(escape_control_characters, lines)) + "\n"


def _make_record(report: LabeledReport) -> dict[str, object]:
    labels = {
        name: {"state": label.state, "evidence": label.evidence} for name, label in report.labels.items()
    }
    return {"id": report.id, "labels": labels}
