"""The duration of each command from its start to its end, and of the Python interface."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import wetread
from benchmarks.speed.measure import (
    EXAMPLE_PATH,
    Context,
    Task,
    make_command_task,
    make_python_task,
    measure_medians,
    print_header,
    print_row,
    write_table,
)
from benchmarks.speed.radiographs import TRANSFER_SYNTAXES, write_radiographs

RADIOGRAPH_COUNT = 4
COPY_COUNT = 24
STUDY_COUNT = 200
REPORT_COUNT = 590
REPEAT_COUNT = 3  # of the calls with one input or none


class Call(NamedTuple):
    """A call, and the number and kind of its inputs."""

    name: str
    task: Task
    input_count: int = 0
    input_name: str = ""


def print_table(context: Context) -> None:
    """Print a row for each call. A failure does not stop the others."""
    print_header("call", "input", "seconds", "CPU seconds", "per second")
    for call in (*_iterate_commands(context), *_iterate_python_calls(context)):
        is_batch = call.input_count > 1
        try:
            (duration,) = measure_medians([call.task], 1 if is_batch else context.scale_count(REPEAT_COUNT))
        except ChildProcessError as error:
            print(error, file=sys.stderr)
            print_row(f"`{call.name}`", "failed", "", "", "")
            continue
        print_row(
            f"`{call.name}`",
            f"{call.input_count:,} {call.input_name}" if call.input_count else "",
            f"{duration.wall:.2f}",
            f"{duration.cpu:.2f}",
            f"{call.input_count / duration.wall:.1f}" if is_batch else "",
        )


def _iterate_commands(context: Context) -> Iterator[Call]:
    directory = context.temporary_directory
    chest, figures = ("--model", context.chest_model), ("--model", context.figure_model)
    yield Call("--help", make_command_task("--help"))

    examples = list(
        {example.id: example for example in context.read_test_examples("iu-xray", STUDY_COUNT)}.values()
    )
    rows = [(example.id, image.path, example.findings) for example in examples for image in example.images]
    table = write_table(directory / "studies.csv", ("id", "path", "report"), rows)
    frontal_paths = [example.images[0].path for example in examples]
    for name, arguments in {
        "report": ("--manifest", table, *chest),
        "evaluate": (table, *chest),
        "data check": (table,),
        "calibrate": (table, *chest, "--out", directory / "site"),
    }.items():
        yield Call(
            name, make_command_task(*name.split(), *arguments), len(examples), "IU studies of small JPEGs"
        )
    for name, arguments in {
        "embed": (*frontal_paths, *chest, "--out", directory / "embeddings.parquet"),
        "report --heatmaps": (directory / "heatmaps", *frontal_paths, *chest),
    }.items():
        yield Call(name, make_command_task(*name.split(), *arguments), len(frontal_paths), "small JPEGs")

    radiographs = context.read_test_examples("nih", RADIOGRAPH_COUNT)
    for name, transfer_syntax in TRANSFER_SYNTAXES.items():
        paths = write_radiographs(radiographs, transfer_syntax, directory / f"report {name}")
        paths *= context.scale_count(COPY_COUNT)
        manifest = write_table(directory / f"{name}.csv", ("id", "path"), enumerate(paths))
        yield Call(
            "report",
            make_command_task("report", "--manifest", manifest, *chest),
            len(paths),
            f"full-size DICOM, {name}",
        )

    figure_paths = {example.images[0].path for example in context.read_test_examples("roco", STUDY_COUNT)}
    yield Call("caption", make_command_task("caption", EXAMPLE_PATH, *figures), 1, "image")
    yield Call(
        "caption", make_command_task("caption", *sorted(figure_paths), *figures), len(figure_paths), "figures"
    )

    texts = [example.findings for example in context.read_test_examples("iu-xray", REPORT_COUNT)]
    references = write_table(directory / "references.csv", ("id", "report"), enumerate(texts))
    drafts = write_table(directory / "shifted.csv", ("id", "report"), enumerate(texts[1:] + texts[:1]))
    yield Call("label", make_command_task("label", references), len(texts), "reports")
    yield Call(
        "score reports", make_command_task("score", "reports", drafts, references), len(texts), "reports"
    )


def _iterate_python_calls(context: Context) -> Iterator[Call]:
    yield Call("import wetread", make_python_task("-c", "import wetread"))
    yield Call(
        "wetread.load()", make_python_task("-c", f"import wetread; wetread.load({context.chest_model!r})")
    )
    for name in (context.chest_model, context.figure_model):
        model = wetread.load(name, device="cpu")
        model.read(EXAMPLE_PATH)
        yield Call(
            "model.read(path)", partial(model.read, EXAMPLE_PATH), 1, f"image, `{model.identity.name}`"
        )
