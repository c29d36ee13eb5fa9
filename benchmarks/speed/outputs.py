"""Embeddings and overlays a second, in Python. `--scale 10` shows whether the time grows linearly."""

import io

import wetread
from benchmarks.speed.measure import EXAMPLE_PATH, Context, measure_duration, print_header, print_row
from wetread.formats.heatmaps import draw_finding, overlay
from wetread.imaging import load_image

EMBEDDING_COUNT = 64
OVERLAY_COUNT = 10


def print_table(context: Context) -> None:
    """Print the rate of each output."""
    model = wetread.load(context.chest_model, device="cpu")
    paths = [example.images[0].path for example in context.read_test_examples("nih", EMBEDDING_COUNT)]
    reading, pixels = model.read(EXAMPLE_PATH), load_image(EXAMPLE_PATH).pixels
    heatmap, overlay_count = reading.heatmaps[0], context.scale_count(OVERLAY_COUNT)
    size = f"{pixels.shape[1]} x {pixels.shape[0]} px"

    def save_heatmaps() -> None:
        for _ in range(overlay_count):
            overlay(heatmap, pixels).save(io.BytesIO(), "PNG")

    def save_outlines() -> None:
        for _ in range(overlay_count):
            draw_finding(heatmap, reading.all_findings[heatmap.finding], pixels).save(io.BytesIO(), "PNG")

    draw_finding(heatmap, reading.all_findings[heatmap.finding], pixels).save(io.BytesIO(), "PNG")  # warm-up
    print_header("output", "count", "per second", "CPU ms each")
    for name, count, task in (
        ("Embeddings of small JPEGs", len(paths), lambda: model.embed(paths)),
        (f"Heat map overlays as PNG, {size}", overlay_count, save_heatmaps),
        (f"The same with a labeled outline, {size}", overlay_count, save_outlines),
    ):
        duration = measure_duration(task) / count
        print_row(name, count, f"{1 / duration.wall:.1f}", f"{1000 * duration.cpu:.0f}")
