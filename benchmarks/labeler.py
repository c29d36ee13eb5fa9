"""Print the labeler's accuracy and speed on IU X-ray: `python benchmarks/labeler.py DATA`."""

import argparse
import csv
import json
import random
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median, quantiles

from wetread.datasets import read_dataset
from wetread.language.labeler import Attributes, Label, label
from wetread.language.labeler.attributes import merge_attributes
from wetread.observations import FINDINGS, OBSERVATIONS, State

# The columns of Open-i's manual codes for each of the eight scored observations.
CODE_COLUMNS = {
    "Atelectasis": ("Atelectasis",),
    "Cardiomegaly": ("Cardiomegaly",),
    "Pleural Effusion": ("Effusion",),
    "Pneumonia": ("Pneumonia",),
    "Pneumothorax": ("Pneumothorax",),
    "Consolidation": ("Consolidation",),
    "Edema": ("Edema",),
    "Lung Lesion": ("Mass", "Nodule"),
}
CODE_SEVERITIES = {
    "small": "mild",
    "mild": "mild",
    "moderate": "moderate",
    "severe": "severe",
    "large": "severe",
}

Positives = dict[int, set[str]]
Labels = dict[int, dict[str, Label]]


def parse_study_id(name: str) -> int:
    """Return the number of a study that is named like "CXR1_IM-0001"."""
    return int(name.removeprefix("CXR").partition("_")[0])


def read_rows(path: Path, id_column: str) -> dict[int, dict[str, str]]:
    """Return the rows of a CSV file by study number."""
    with path.open(encoding="utf-8", newline="") as file:
        return {parse_study_id(row[id_column]): row for row in csv.DictReader(file)}


def get_positives(labels: Labels) -> Positives:
    """Return the present and uncertain observations of each study."""
    return {uid: {name for name in study if study[name].state.positive} for uid, study in labels.items()}


def print_f1(title: str, predicted: Positives, expected: Positives, names: Iterable[str]) -> None:
    """Print micro and macro F1, and the counts of each observation."""
    counts = {
        name: (
            sum(name in found and name in expected[uid] for uid, found in predicted.items()),
            sum(name in found for found in predicted.values()),
            sum(name in expected[uid] for uid in predicted),
        )
        for name in names
    }
    scores = {name: 2 * hits / max(calls + cases, 1) for name, (hits, calls, cases) in counts.items()}
    hits, calls, cases = map(sum, zip(*counts.values(), strict=True))
    print(f"{title}: micro F1 {2 * hits / (calls + cases):.3f}, macro F1 {mean(scores.values()):.3f}")
    for name, (hits, calls, cases) in counts.items():
        print(f"  {name:<27} F1 {scores[name]:.2f}  correct {hits:>4}  predicted {calls:>4}  true {cases:>4}")


def print_interval(labels: Labels, expected: Positives) -> None:
    """Print the bootstrap interval of micro F1, and how often each state has a code."""
    predicted = {uid: names & CODE_COLUMNS.keys() for uid, names in get_positives(labels).items()}
    pairs = [
        (2 * len(names & expected[uid]), len(names) + len(expected[uid])) for uid, names in predicted.items()
    ]
    generator = random.Random(0)
    samples = (zip(*generator.choices(pairs, k=len(pairs)), strict=True) for _ in range(1000))
    cuts = quantiles([sum(numerators) / sum(denominators) for numerators, denominators in samples], n=40)
    print(f"  95% interval of micro F1: {cuts[0]:.3f} to {cuts[-1]:.3f}")
    for state in (State.PRESENT, State.UNCERTAIN):
        has_code = [
            name in expected[uid]
            for uid, names in predicted.items()
            for name in names
            if labels[uid][name].state is state
        ]
        print(f"  {state}: {sum(has_code)} of {len(has_code)} predictions have a code")


def print_attribute_accuracy(labels: Labels, directory: Path) -> None:
    """Compare side, zone and severity with the codes' qualifiers, where both report the finding."""
    counts: Counter[tuple[str, str]] = Counter()
    for example in read_dataset(directory).examples:
        study = labels.get(parse_study_id(example.id), {})
        for name in FINDINGS:
            codes = [code for code in example.codes if name in code.findings]
            if not codes or name not in study or not study[name].state.positive:
                continue
            expected = merge_attributes(
                Attributes(code.side, code.zone, CODE_SEVERITIES.get(code.severity)) for code in codes
            )
            for attribute in ("side", "zone", "severity"):
                value, coded = getattr(study[name], attribute), getattr(expected, attribute)
                counts[attribute, "coded"] += coded is not None
                counts[attribute, "extracted"] += value is not None
                counts[attribute, "both"] += None not in (value, coded)
                counts[attribute, "equal"] += coded is not None and value == coded
    for attribute in ("side", "zone", "severity"):
        coded, extracted, both, equal = (
            counts[attribute, key] for key in ("coded", "extracted", "both", "equal")
        )
        print(
            f"{attribute}: {equal} of {both} agree where both give one; "
            f"recall {equal / coded:.3f} of {coded}, precision {equal / extracted:.3f} of {extracted}"
        )


def measure_cpu_seconds(texts: list[str]) -> float:
    """Return the median CPU time of five passes over `texts`."""
    durations = []
    for _ in range(5):
        start = time.process_time()
        for text in texts:
            label(text)
        durations.append(time.process_time() - start)
    return median(durations)


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray/")
    parser.add_argument("--splits", nargs="+", choices=["train", "val", "test"], default=["val", "test"])
    arguments = parser.parse_args()
    directory = arguments.data / "iu-xray"

    splits = json.loads((directory / "annotation.json").read_text(encoding="utf-8"))
    findings = {
        parse_study_id(row["id"]): row["report"] for split in arguments.splits for row in splits[split]
    }
    rows = read_rows(directory / "indiana_reports.csv", "uid")
    reports = {uid: f"{text}\n\n{rows[uid]['impression']}" for uid, text in findings.items()}
    coded = {
        uid: {name for name, columns in CODE_COLUMNS.items() if any(row[column] == "1" for column in columns)}
        for uid, row in read_rows(directory / "reference" / "openi_gold_labels.csv", "filename").items()
    }
    chexbert = {
        uid: {name for name in OBSERVATIONS if float(row[name] or 0)}
        for uid, row in read_rows(directory / "reference" / "chexbert_labels.csv", "Id").items()
        if uid in findings
    }

    print(f"{len(findings)} studies; uncertain counts as positive")
    predicted = get_positives({uid: label(text) for uid, text in findings.items()})
    report_labels = {uid: label(text) for uid, text in reports.items()}
    print_f1("Findings, against Open-i's codes", predicted, coded, CODE_COLUMNS)
    print_f1(
        "Findings and impression, against Open-i's codes", get_positives(report_labels), coded, CODE_COLUMNS
    )
    print_interval(report_labels, coded)
    print_f1("CheXbert on findings, against Open-i's codes", chexbert, coded, CODE_COLUMNS)
    print_f1("Findings, against CheXbert", predicted, chexbert, OBSERVATIONS)
    print_attribute_accuracy(report_labels, directory)

    print(f"{len(reports) / measure_cpu_seconds(list(reports.values())):,.0f} whole reports a CPU second")
    clause = " ".join(reports.values()).replace(".", " ").replace("\n", " ")
    for length in (20_000, 200_000):
        seconds = measure_cpu_seconds([clause[:length]]) / length
        print(f"{seconds * 1e6:.2f} microseconds a character, in {length:,} characters with no period")


if __name__ == "__main__":
    main()
