"""Run the requested model-based metrics, and give a reason for each one that is not computed."""

from collections.abc import Sequence

from wetread.errors import InputError, WetreadError
from wetread.imaging import Study
from wetread.metrics import TextProtocol
from wetread.metrics.intervals import Scorer
from wetread.metrics.learned import (
    LearnedScore,
    NotComputedError,
    bertscore,
    bleurt,
    clipscore,
    compute_radgraph_f1,
)
from wetread.metrics.learned.bleurt import IMAGECLEF_MODEL as IMAGECLEF_BLEURT_MODEL

MetricRequest = tuple[str, str | None]  # the value of --metric, and the model if it names one

DISPLAY_NAMES = {
    "bertscore": "BERTScore",
    "bertscore-idf": "BERTScore F1, idf",
    "bertscore-recall": "BERTScore recall, idf",
    "bleurt": "BLEURT",
    "clipscore": "CLIPScore",
    "radgraph": "RadGraph F1",
}
# The model-based metrics of ImageCLEF's current scorer that are available here.
IMAGECLEF_REQUESTS: list[MetricRequest] = [("bertscore-idf", None), ("bleurt", IMAGECLEF_BLEURT_MODEL)]
SUGGESTED_METRICS = ("bertscore", "bleurt", "clipscore")


def parse_metrics(specifications: Sequence[str]) -> list[MetricRequest]:
    """Parse the values of `--metric`.

    Args:
        specifications: Each is NAME, NAME=MODEL, or "imageclef" for the metrics of ImageCLEF's scorer.

    Returns:
        The distinct pairs of metric and model.

    Raises:
        WetreadError: If a name is unknown.
    """
    requests = []
    for specification in [specifications] if isinstance(specifications, str) else specifications:
        name, _, model = specification.partition("=")
        if specification.lower() == "imageclef":
            requests += IMAGECLEF_REQUESTS
        elif name.lower() in DISPLAY_NAMES:
            requests.append((name.lower(), model or None))
        else:
            raise WetreadError(
                f'there is no model metric "{name}"; use {", ".join(DISPLAY_NAMES)} or imageclef'
            )
    return list(dict.fromkeys(requests))


class LearnedMetrics:
    """The model-based metrics of any system against one set of references.

    A metric that fails on the first system is skipped for all others, and is listed in `not_computed`.
    """

    def __init__(
        self,
        specifications: Sequence[str],
        references: Sequence[str],
        protocol: TextProtocol,
        studies: Sequence[Study],
        device: str,
    ) -> None:
        self._requests = parse_metrics(specifications)
        self._references = references
        self._protocol = protocol
        self._studies = studies
        self._device = device
        requested_families = {metric.partition("-")[0] for metric, _ in self._requests}
        self.not_computed = {
            DISPLAY_NAMES[metric]: f"not requested; add --metric {metric}"
            for metric in SUGGESTED_METRICS
            if metric not in requested_families
        }

    def make_scorer(self, texts: Sequence[str]) -> Scorer:
        """Run each metric on a system's `texts`, and return the scorer of their means."""
        values_by_name = {}
        for metric, model in list(self._requests):
            display_name = DISPLAY_NAMES[metric]
            try:
                result = self._run_metric(metric, model, texts)
                values_by_name[f"{display_name} ({result.model})"] = result.values
            except (NotComputedError, InputError) as error:
                self._requests.remove((metric, model))
                self.not_computed[f"{display_name} ({model})" if model else display_name] = str(error)
        return lambda rows: {name: values[rows].mean() for name, values in values_by_name.items()}

    def _run_metric(self, metric: str, model: str | None, texts: Sequence[str]) -> LearnedScore:
        references, protocol, device = self._references, self._protocol, self._device
        if metric.startswith("bertscore"):
            return bertscore(
                texts,
                references,
                model,
                measure="recall" if metric == "bertscore-recall" else "f1",
                idf=metric != "bertscore",
                protocol=protocol,
                device=device,
            )
        if metric == "bleurt":
            return bleurt(texts, references, model, protocol=protocol, device=device)
        if metric == "radgraph":
            return compute_radgraph_f1(texts, references, model, device=device)
        if not all(study.images for study in self._studies):
            raise NotComputedError("it needs an image for every row; give --images DIRECTORY")
        return clipscore(texts, [study.images[0] for study in self._studies], model, device=device)
