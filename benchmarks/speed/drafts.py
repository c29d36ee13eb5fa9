"""Chest readings a second from NIH's small JPEGs. A reading has the findings, masks and draft."""

from collections.abc import Iterator

import wetread
from benchmarks.speed.baselines import (
    BATCH_SIZE,
    EagerNetworks,
    VitGpt2,
    XRayVisionNetworks,
    measure_baseline,
)
from benchmarks.speed.measure import (
    Comparison,
    Context,
    build_studies,
    make_command_task,
    measure_duration,
    write_table,
)

COMMAND_IMAGE_COUNT = 400
PYTHON_IMAGE_COUNT = 128
EAGER_IMAGE_COUNT = 4 * BATCH_SIZE
XRAYVISION_IMAGE_COUNT = 4
DRAFT_TOKEN_COUNT = 60


def compare(context: Context) -> Iterator[Comparison]:
    """Compare with a usual report generator, with eager PyTorch, and with TorchXRayVision."""
    examples = context.read_test_examples("nih", COMMAND_IMAGE_COUNT)
    paths = [example.images[0].path for example in examples]
    manifest = write_table(context.temporary_directory / "drafts.csv", ("id", "path"), enumerate(paths))
    command = make_command_task(
        "report", "--manifest", manifest, "--model", context.chest_model, "--device", "cpu"
    )
    yield Comparison(
        f"Drafts of {len(paths)} images, through the command",
        measure_duration(command) / len(paths),
        f"ViT-base with DistilGPT2, 4 beams, {DRAFT_TOKEN_COUNT} tokens",
        measure_baseline(VitGpt2(DRAFT_TOKEN_COUNT), paths[: context.scale_count(BATCH_SIZE)]),
    )

    model = wetread.load(context.chest_model, device="cpu")
    studies = build_studies(examples[: context.scale_count(PYTHON_IMAGE_COUNT)])
    model.read(studies[0])
    duration = measure_duration(lambda: list(model.read_studies(studies))) / len(studies)
    yield Comparison(
        "Drafts, in Python",
        duration,
        "Its networks alone in eager PyTorch, float32",
        measure_baseline(EagerNetworks(model), paths[: context.scale_count(EAGER_IMAGE_COUNT)]),
    )
    yield Comparison(
        "Findings and masks, in Python",
        duration,
        "TorchXRayVision's DenseNet-121 and PSPNet",
        measure_baseline(XRayVisionNetworks(), paths[: context.scale_count(XRAYVISION_IMAGE_COUNT)]),
    )
