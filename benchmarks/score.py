"""Time `wetread score` with intervals and controls at real sizes: `python -m benchmarks.score DATA`."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import measure_command, print_header, print_row, write_table
from wetread import OBSERVATIONS
from wetread.formats.imageclef import write_runs
from wetread.tables import read_table

CONCEPT_COUNT = 2125  # as in ImageCLEF 2023
SENTENCES_PER_REPORT = 5
PREDICTION_SEED, REFERENCE_SEED = 0, 1


def write_inputs(
    data: Path, directory: Path, seed: int, report_count: int, figure_count: int
) -> dict[str, Path]:
    """Write a table of each kind. The texts mix real ones at random, so that no cache helps."""
    generator = np.random.default_rng(seed)
    studies = json.loads((data / "iu-xray" / "annotation.json").read_text(encoding="utf-8"))["train"]
    sentences = np.array([sentence for study in studies for sentence in study["report"].split(". ")], object)
    reports = (". ".join(generator.choice(sentences, SENTENCES_PER_REPORT)) for _ in range(report_count))
    paths = {"reports": write_table(directory / f"reports-{seed}.csv", ("id", "report"), enumerate(reports))}

    probabilities = generator.beta(1, 6, (report_count, len(OBSERVATIONS)))
    values = (probabilities > 0.3).astype(int) if seed == REFERENCE_SEED else probabilities.round(4)
    rows = ((index, *row) for index, row in enumerate(values.tolist()))
    paths["findings"] = write_table(directory / f"findings-{seed}.csv", ("id", *OBSERVATIONS), rows)

    caption_rows = read_table(data / "rocov2-text" / "test_captions.csv", ("caption",))
    captions = np.array([row["caption"] for row in caption_rows], object)
    concepts = generator.zipf(1.3, (figure_count, 4)) % CONCEPT_COUNT
    run_rows = (
        (
            f"s{index}",
            f"{generator.choice(captions)} ({index})",
            [f"C{concept:07}" for concept in concepts[index]],
        )
        for index in range(figure_count)
    )
    return paths | write_runs(run_rows, directory / str(seed), 2023)._asdict()


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray and rocov2-text")
    parser.add_argument("--reports", type=int, default=10_000)
    parser.add_argument("--figures", type=int, default=60_918)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        predictions, references = (
            write_inputs(arguments.data, Path(directory), seed, arguments.reports, arguments.figures)
            for seed in (PREDICTION_SEED, REFERENCE_SEED)
        )
        print_header("kind", "rows", "seconds", "CPU seconds", "peak memory, MiB")
        for kind in predictions:
            duration, peak_memory = measure_command(
                "score", kind, predictions[kind], references[kind], "--format", "json"
            )
            row_count = arguments.reports if kind in ("reports", "findings") else arguments.figures
            print_row(
                kind, f"{row_count:,}", f"{duration.wall:.1f}", f"{duration.cpu:.1f}", f"{peak_memory:.0f}"
            )


if __name__ == "__main__":
    main()
