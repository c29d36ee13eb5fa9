"""Show a reading in Jupyter, as a picture beside its text and a table."""

from functools import cache

import jinja2

from wetread.errors import InputError
from wetread.formats.heatmaps import draw_annotations, resize_pixels
from wetread.formats.page import encode_data_url
from wetread.formats.tabular.frames import list_finding_rows
from wetread.imaging import load_image
from wetread.records.base import BaseReading
from wetread.records.chest import Reading

_PICTURE_SIZE = 512

_TEMPLATE = """
<div style="display: flex; flex-wrap: wrap; gap: 1.5em; align-items: flex-start; text-align: left">
{% if picture %}<img src="{{ picture }}" alt="The image" style="max-width: 420px; width: 100%">{% endif %}
<div style="max-width: 36em">
<p><b>{{ reading.id }}</b>: {{ reading.priority.level if reading.priority else reading.status }}</p>
{% for text in [reading.reason, reading.caption] + reading.warnings | list if text %}
<p>{{ text }}</p>
{% endfor %}
{% if reading.report %}
<p><b>Findings.</b> {{ reading.report.findings }}</p>
<p><b>Impression.</b> {{ reading.report.impression }}</p>
{% endif %}
{% if rows %}<table><tr>{% for column in rows[0] %}<th>{{ column }}</th>{% endfor %}</tr>
{% for row in rows %}<tr>
{% for cell in row.values() %}<td>{{ "" if cell is none else cell }}</td>{% endfor %}</tr>
{% endfor %}</table>{% endif %}
<p><small>{{ reading.notice }}</small></p>
</div></div>
"""


def render_reading(reading: BaseReading) -> str:
    """Return an HTML fragment. It has a picture if the image is in `reading.sources` or a readable file."""
    return _load_template().render(
        reading=reading, picture=_draw_picture(reading), rows=list_finding_rows(reading)
    )


def _draw_picture(reading: BaseReading) -> str | None:
    if not reading.images:
        return None
    name = reading.images[0]
    if isinstance(reading, Reading):
        name = next((drawing.image for drawing in (*reading.heatmaps, reading.ratio_lines) if drawing), name)
    # Images in memory share one name, so the right one is known only if there is no other.
    if reading.images.count(name) > 1:
        return None
    try:
        image = load_image(reading.sources[reading.images.index(name)] if reading.sources else name, "middle")
    except InputError:
        return None
    if isinstance(reading, Reading):
        return encode_data_url(draw_annotations(reading, name, resize_pixels(image.pixels, _PICTURE_SIZE)))
    return encode_data_url(image.to_pillow())


@cache
def _load_template() -> jinja2.Template:
    return jinja2.Environment(autoescape=True).from_string(_TEMPLATE)
