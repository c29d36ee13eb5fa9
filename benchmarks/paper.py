"""Train and score the chest report paper's systems on its kind of split.

    python -m benchmarks.paper DATA WORK [--jobs N] [--full-size] [--only ROW ...]

DATA holds iu-xray/. WORK keeps each row's model, log and scores, so a second run does only what is missing.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

PAPER_PREPARATION = "data.preparation=paper"
EFFICIENTNET_B0 = (
    "encoder.weights=timm/efficientnet_b0.ra_in1k encoder.size=224 encoder.trained_blocks=0 head.members=5"
)
SMALL_WRITER = (
    "writer.width=128 writer.heads=4 writer.feed_forward=344 writer.epochs=10 writer.learning_rate=3e-3"
)
RANDOM_WEIGHTS = "encoder.pretrained=false"
CLASSIFIER = "template"
PREDICTED_LABELS = f"head.kind=model head.weights={CLASSIFIER}"

# Each row's recipe and settings. A row's model is the directory of its name in WORK.
ROWS = {
    "template": f"template {EFFICIENTNET_B0}",
    "template-weighted": f"template {EFFICIENTNET_B0} head.loss=weighted",
    "mean-knn": "mean-knn",
    "unet": f"unet-transformer {RANDOM_WEIGHTS}",
    "unet-oracle": f"unet-transformer {RANDOM_WEIGHTS} head.kind=reference",
    "resnet": "resnet-transformer",
    "resnet-oracle": "resnet-transformer head.kind=reference",
    "contrastive": "resnet-transformer writer.contrastive=1",
    "uncased": "resnet-transformer writer.vocabulary=uncased",
    "wordpiece": "resnet-transformer writer.vocabulary=wordpiece",
    "lateral": "resnet-transformer data.lateral=true",
    "upsampled": "resnet-transformer data.upsample=3 data.augmented_copies=1",
    "unet-predicted": f"unet-transformer {RANDOM_WEIGHTS} {PREDICTED_LABELS}",
    "resnet-predicted": f"resnet-transformer {PREDICTED_LABELS}",
}
COLUMNS = ("BLEU-1", "BLEU-4", "ROUGE-L", "macro F1, 14", "micro F1, 14", "four-class F1")
INTERVAL_COLUMNS = ("BLEU-4", "macro F1, 14")


def run_row(row: str, data: Path, work_directory: Path, full_size: bool) -> None:
    """Train and evaluate one row, unless its results exist."""
    recipe, *settings = ROWS[row].split()
    extra = [] if full_size else SMALL_WRITER.split()
    if not full_size and recipe == "unet-transformer":
        extra.append("encoder.size=128")
    train = [
        "train",
        recipe,
        data,
        "--out",
        row,
        "--cache",
        "features",
        *(f"--set={item}" for item in (PAPER_PREPARATION, *settings, *extra)),
    ]
    evaluate = ["evaluate", data, "--model", row, "--format", "json", "--out", f"{row}.json"]
    with (work_directory / f"{row}.log").open("a") as log:
        for result, arguments in ((row, train), (f"{row}.json", evaluate)):
            if not (work_directory / result).exists():  # evaluate exits with 1 where a study is refused
                subprocess.run(
                    [sys.executable, "-m", "wetread", *map(str, arguments)], cwd=work_directory, stderr=log
                )


def format_cells(scores: dict[str, float], intervals: dict[str, list[float]]) -> str:
    """Return the columns, with half the width of the 95% interval beside BLEU-4 and macro F1."""
    margins = {
        name: f" ± {(high - low) / 2:.3f}"
        for name, (low, high) in intervals.items()
        if name in INTERVAL_COLUMNS
    }
    return " | ".join(f"{scores[column]:.3f}{margins.get(column, '')}" for column in COLUMNS)


def print_table(rows: list[str], work_directory: Path) -> None:
    """Print the rows' scores as Markdown."""
    print("| row |", " | ".join(COLUMNS), "| distinct |\n" + "| --- " * (len(COLUMNS) + 2) + "|")
    others = {}
    for row in rows:
        if not (work_directory / f"{row}.json").exists():
            print(f"| {row} | failed: see {row}.log |")
            continue
        result = json.loads((work_directory / f"{row}.json").read_text())
        drafts = result["reports"]
        cells = format_cells(drafts["scores"], drafts["intervals"])
        print(f"| {row} | {cells} | {drafts['counts']['distinct']} |")
        if "tags" in result:
            others[f"{row}, tags"] = {key: result["tags"][key] for key in ("scores", "constant_baseline")}
        else:
            others["constant baseline"] = format_cells(drafts["constant_baseline"], {})
    for name, values in others.items():
        print(f"{name}: {values}")


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="rows at once")
    parser.add_argument("--full-size", action="store_true", help="the paper's width and U-Net map; for a GPU")
    parser.add_argument("--only", nargs="*", default=list(ROWS), choices=ROWS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    futures: dict[str, Future[None]] = {}

    def run_job(row: str) -> None:
        if PREDICTED_LABELS in ROWS[row] and CLASSIFIER in futures:
            futures[CLASSIFIER].result()
        run_row(row, arguments.data.resolve() / "iu-xray", arguments.work, arguments.full_size)

    rows = [row for row in ROWS if row in arguments.only]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for row in rows:
            futures[row] = pool.submit(run_job, row)
    for item in futures.values():
        item.result()
    print_table(rows, arguments.work)


if __name__ == "__main__":
    main()
