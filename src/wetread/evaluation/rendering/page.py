"""An evaluation as HTML: a self-contained page without scripts, or a summary for a notebook."""

import base64
import io

from wetread.errors import InputError
from wetread.evaluation.rendering import layout
from wetread.evaluation.rendering.plots import get_template, render_plots
from wetread.evaluation.results import Evaluation
from wetread.imaging import Study, load_image
from wetread.records.chest import NOTICE

THUMBNAIL_SIZE = 320
THUMBNAIL_QUALITY = 80
MAX_THUMBNAILS_PER_STUDY = 2


def render_page(evaluation: Evaluation) -> str:
    """Return the page that `--format html` writes. It contains report text and images."""
    return get_template("page.html").render(
        evaluation=evaluation,
        layout=layout,
        render_plots=render_plots,
        encode_thumbnails=_encode_thumbnails,
        notice=NOTICE,
    )


def render_notebook_summary(evaluation: Evaluation) -> str:
    """Return an HTML fragment with each part's primary metrics, and the ROC curves."""
    return get_template("notebook.html").render(
        evaluation=evaluation, layout=layout, render_plots=render_plots
    )


def _encode_thumbnails(study: Study) -> list[str | None]:
    """Return a data URL for each image, or None if it is unreadable. No header is copied, only pixels."""
    urls: list[str | None] = []
    for source in study.images[:MAX_THUMBNAILS_PER_STUDY]:
        try:
            image = load_image(source).to_pillow()
        except InputError:
            urls.append(None)
            continue
        image.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=THUMBNAIL_QUALITY)
        urls.append(f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}")
    return urls
