"""RadGraph F1, computed by its authors' `radgraph` package."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np

from wetread.errors import MissingExtraError, WetreadError, require_extra
from wetread.metrics.learned.loading import NotComputedError, resolve_device, summarize_error
from wetread.metrics.learned.scores import LearnedScore
from wetread.metrics.overlap import count_pairs

MODELS = ("radgraph-xl", "radgraph", "modern-radgraph-xl")
CPU_DEVICE_INDEX = -1  # the package's value of `cuda` for the CPU


def compute_radgraph_f1(
    predictions: Sequence[str], references: Sequence[str], model: str | None = None, *, device: str = "auto"
) -> LearnedScore:
    """Compute RadGraph F1 over entities and whether they have a relation (RG_ER, the "partial" reward).

    Args:
        predictions: The predicted reports.
        references: One reference for each prediction.
        model: "radgraph-xl" (the default), "radgraph" or "modern-radgraph-xl". The package downloads it.
        device: "auto" or a PyTorch device name. The package supports CUDA, and otherwise uses the CPU.

    Returns:
        Each row's F1. An empty text scores 0.

    Raises:
        NotComputedError: If the model or the `radgraph` extra is unavailable.
        WetreadError: If `model` is unknown or the numbers of texts differ.
    """
    count_pairs(predictions, references)
    model = model or MODELS[0]
    if model not in MODELS:
        raise WetreadError(f'RadGraph has no model "{model}"; use {", ".join(MODELS)}')
    try:
        with require_extra("RadGraph F1", "radgraph"):
            from radgraph import F1RadGraph
        torch_device = resolve_device(device)
        device_index = (torch_device.index or 0) if torch_device.type == "cuda" else CPU_DEVICE_INDEX
        with redirect_stdout(io.StringIO()):  # the package prints its device, which would corrupt JSON output
            scorer = F1RadGraph(reward_level="partial", model_type=model, cuda=device_index)
            _, values, _, _ = scorer(
                hyps=[text.strip() for text in predictions], refs=[text.strip() for text in references]
            )
    except MissingExtraError as error:
        raise NotComputedError(str(error)) from error
    except Exception as error:  # the package raises plain Exception for a failed download
        raise NotComputedError(f"{model}: cannot be run for RadGraph F1: {summarize_error(error)}") from error
    return LearnedScore(model, np.array(values, np.float64))
