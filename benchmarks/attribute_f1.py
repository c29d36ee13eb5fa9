"""Validate attribute F1 against Open-i's manual codes: `python -m benchmarks.attribute_f1 DATA`.

Each report is scored against other reports that share a coded finding with it. The same F1 over the facts of
the two reports' manual codes is the reference for that score.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.labeler import CODE_SEVERITIES
from benchmarks.speed.measure import print_header, print_row
from wetread.datasets import Example, read_dataset
from wetread.evaluation.scorers.chest.attributes import PRESENCE, Fact, build_attribute_table, extract_facts
from wetread.language.labeler import Attributes, label
from wetread.language.labeler.attributes import merge_attributes
from wetread.metrics import word_overlap
from wetread.metrics.classification.sets import compute_set_overlap
from wetread.observations import FINDINGS

PAIRS_PER_REPORT = 5


def extract_coded_facts(example: Example) -> frozenset[Fact]:
    """Return the facts that a study's manual codes state."""
    facts = set()
    for name in FINDINGS:
        if codes := [code for code in example.codes if name in code.findings]:
            merged = merge_attributes(
                Attributes(code.side, code.zone, CODE_SEVERITIES.get(code.severity)) for code in codes
            )
            facts.add((name, PRESENCE, "positive"))
            facts.update(
                (name, key, value) for key in ("side", "zone", "severity") if (value := getattr(merged, key))
            )
    return frozenset(facts)


def draw_pairs(coded_facts: list[frozenset[Fact]]) -> list[tuple[int, int]]:
    """Return seeded pairs of different studies that share a coded finding."""
    findings = [sorted({finding for finding, _, _ in facts}) for facts in coded_facts]
    rows_by_finding = defaultdict(list)
    for row, names in enumerate(findings):
        for name in names:
            rows_by_finding[name].append(row)
    generator = random.Random(0)
    pairs = {
        (row, generator.choice(rows_by_finding[generator.choice(names)]))
        for row, names in enumerate(findings)
        if names
        for _ in range(PAIRS_PER_REPORT)
    }
    return sorted((first, second) for first, second in pairs if first != second)


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray")
    dataset = read_dataset(parser.parse_args().data / "iu-xray")
    examples = [example for example in dataset.examples if example.split != "train" and example.codes]
    texts = [f"{example.findings or ''}\n\n{example.impression or ''}" for example in examples]
    coded_facts = list(map(extract_coded_facts, examples))
    text_facts = [extract_facts(label(text)) for text in texts]

    print(f"The facts of {len(examples)} reports against their codes:\n")
    print_header("fact", "coded", "precision", "recall", "F1", "agreement where both state it")
    for name, row in build_attribute_table(text_facts, coded_facts).items():
        print_row(
            name, row["support"], *(f"{row[key]:.3f}" for key in ("precision", "recall", "F1", "agreement"))
        )

    first_rows, second_rows = zip(*draw_pairs(coded_facts), strict=True)

    def score_pairs(facts: list[frozenset[Fact]]) -> np.ndarray:
        return compute_set_overlap((facts[row] for row in first_rows), (facts[row] for row in second_rows)).f1

    presence_facts = [frozenset(fact for fact in facts if fact[1] == PRESENCE) for facts in text_facts]
    overlap = word_overlap([texts[row] for row in first_rows], [texts[row] for row in second_rows])
    print(f"\n{len(first_rows):,} pairs of reports:\n")
    print_header("metric", "Spearman correlation with the F1 of the codes")
    for name, values in (
        ("attribute F1", score_pairs(text_facts)),
        ("F1 of the findings alone", score_pairs(presence_facts)),
        ("ROUGE-L", overlap.rouge_l),
    ):
        print_row(name, f"{spearmanr(values, score_pairs(coded_facts)).statistic:.2f}")


if __name__ == "__main__":
    main()
