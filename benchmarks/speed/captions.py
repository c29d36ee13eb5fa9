"""Captions a second, beside the ImageCLEF paper's architecture."""

from collections.abc import Iterator
from statistics import mean

import wetread
from benchmarks.speed.baselines import BATCH_SIZE, ResnetLstm, measure_baseline
from benchmarks.speed.measure import Comparison, Context, build_studies, measure_duration
from wetread.language.vocabulary import split_words

FIGURE_COUNT = 160


def compare(context: Context) -> Iterator[Comparison]:
    """Compare both caption styles with a baseline whose captions are as long as the true ones."""
    examples = context.read_test_examples("roco", FIGURE_COUNT)
    studies = build_studies(examples)
    model = wetread.load(context.figure_model, device="cpu")
    token_count = round(mean(len(split_words(example.caption or "")) for example in examples))
    paths = [example.images[0].path for example in examples[: context.scale_count(2 * BATCH_SIZE)]]
    baseline_duration = measure_baseline(ResnetLstm(len(model.config.vocabulary), token_count), paths)
    for style in ("brief", "full"):
        model.read(studies[0], style=style)
        duration = measure_duration(lambda style=style: list(model.read_studies(studies, style=style)))
        baseline = f"ResNet-101 with an LSTM, {token_count} tokens, batches of {BATCH_SIZE}"
        yield Comparison(f"Captions, {style}", duration / len(studies), baseline, baseline_duration)
