"""Time word overlap beside pycocoevalcap, and compare their values: `python -m benchmarks.overlap DATA`.

It needs `pip install pycocoevalcap`, Java for `--java`, and NLTK's wordnet corpus for `--nltk`.
"""

import argparse
import random
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from benchmarks.speed.measure import measure_duration, measure_medians
from wetread.datasets import read_dataset
from wetread.metrics import IMAGECLEF, PLAIN, TextProtocol, constant_baseline, tokenize, word_overlap
from wetread.tables import read_table

TOLERANCE = 1e-9

CocoTexts = dict[int, list[str]]


def generate_distinct_texts(texts: list[str], count: int) -> list[str]:
    """Return `count` distinct texts with the sentences, and the numbers of sentences, of `texts`."""
    sentences_by_text = [re.split(r"(?<=\.)\s+", text.strip()) for text in texts if text.strip()]
    sentences = [sentence for text in sentences_by_text for sentence in text]
    generator = random.Random(0)
    generated: dict[str, None] = {}
    while len(generated) < count:
        generated[" ".join(generator.sample(sentences, len(generator.choice(sentences_by_text))))] = None
    return list(generated)


def compute_coco_scores(references: CocoTexts, predictions: CocoTexts) -> dict[str, tuple[float, Any]]:
    """Return each metric's corpus value and row values, by pycocoevalcap."""
    bleu = zip(*Bleu(4).compute_score(references, predictions, verbose=0), strict=True)
    return {f"BLEU-{order}": scores for order, scores in enumerate(bleu, 1)} | {
        "ROUGE-L": Rouge().compute_score(references, predictions),
        "CIDEr-D": Cider().compute_score(references, predictions),
    }


def compare_with_coco(predictions: list[str], references: list[str], pass_count: int, use_java: bool) -> None:
    """Print the durations of both implementations, and exit if their values differ."""
    coco_references, coco_predictions = (
        {row: [" ".join(tokenize(text))] for row, text in enumerate(texts)}
        for texts in (references, predictions)
    )
    tasks = (
        partial(word_overlap, predictions, references),
        partial(compute_coco_scores, coco_references, coco_predictions),
    )
    for title, repeat_count in (("first pass, which loads the synonyms", 1), ("median", pass_count)):
        duration, coco_duration = measure_medians(tasks, repeat_count)
        print(f"{title}: {duration.cpu:.2f} CPU s from raw text, against {coco_duration.cpu:.2f} from tokens")
    overlap, coco_scores = (task() for task in tasks)
    for name, (value, row_values) in coco_scores.items():
        difference = max(
            abs(overlap.scores()[name] - value), np.abs(overlap.per_row()[name] - row_values).max()
        )
        print(f"{name} {value:.6f}; the largest difference, in it or in any row, is {difference:.0e}")
        if not difference < TOLERANCE:
            raise SystemExit(f"{name} differs from pycocoevalcap's")
    if use_java:
        value, _ = Meteor().compute_score(coco_references, coco_predictions)
        print(f"METEOR 1.5 {value:.3f}; METEOR-NLTK {overlap.meteor.mean():.3f}")


def compare_with_nltk(texts: list[str], protocol: TextProtocol) -> None:
    """Print the largest difference from NLTK's METEOR, over consecutive pairs of `texts`."""
    from nltk.translate.meteor_score import single_meteor_score  # its import would slow down the first pass

    predictions, references = zip(*zip(texts[::2], texts[1::2], strict=False), strict=True)
    expected = [
        single_meteor_score(protocol.tokenize_reference(reference), protocol.tokenize_prediction(prediction))
        for prediction, reference in zip(predictions, references, strict=True)
    ]
    difference = np.abs(word_overlap(predictions, references, protocol).meteor - expected).max()
    print(f"METEOR of {len(predictions):,} pairs, {protocol.name}: differs from NLTK by {difference:.0e}")


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray and rocov2-text")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--java", action="store_true", help="also run pycocoevalcap's METEOR 1.5")
    parser.add_argument("--nltk", action="store_true", help="also compare METEOR with NLTK's own")
    parser.add_argument("--baseline", type=int, help="also time the constant baseline of this many texts")
    arguments = parser.parse_args()
    reports = [
        example.findings for example in read_dataset(arguments.data / "iu-xray").examples if example.findings
    ]
    caption_paths = sorted((arguments.data / "rocov2-text").glob("*_captions.csv"))
    captions = [row["caption"] for path in caption_paths for row in read_table(path)]
    texts = generate_distinct_texts(reports, 2 * arguments.rows)
    word_count = sum(len(text.split()) for text in texts) / len(texts)
    print(f"{arguments.rows:,} pairs of distinct reports, {word_count:.0f} words a report")
    compare_with_coco(texts[::2], texts[1::2], arguments.passes, arguments.java)
    if arguments.nltk:
        compare_with_nltk(texts, PLAIN)
        compare_with_nltk(captions, IMAGECLEF)
    if arguments.baseline:
        for source_texts, protocol, metric in ((reports, PLAIN, "BLEU-4"), (captions, IMAGECLEF, "ROUGE-1")):
            corpus = generate_distinct_texts(source_texts, arguments.baseline)
            duration = measure_duration(partial(constant_baseline, corpus, protocol, metric))
            print(f"Constant baseline of {len(corpus):,} texts by {metric}: {duration.cpu:.1f} CPU s")


if __name__ == "__main__":
    main()
