"""Assertions on what `load_image` returns or raises."""

import numpy as np
import pytest

from wetread.errors import InputError
from wetread.imaging import load_image


def assert_loads_as(source, expected, tolerance=1e-5, frame=None):
    np.testing.assert_allclose(load_image(source, frame).pixels, expected, atol=tolerance, rtol=0)


def get_load_error(source):
    with pytest.raises(InputError) as caught:
        load_image(source)
    return caught.value.cause
