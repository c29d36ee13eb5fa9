"""The report decoder's target texts: reports verbatim, or rewritten to satisfy the draft rules."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from wetread.datasets import Example
from wetread.datasets.targets import get_label_states
from wetread.inference.chest.calibration import Calibration
from wetread.language.reports.claims import States, parse_claims
from wetread.language.reports.repair import join_sentences, repair_sentences
from wetread.language.reports.sentence_filter import extract_allowed_sentences
from wetread.observations import FINDINGS, OBSERVATIONS, OPACITIES, State
from wetread.training.chest.writers.consensus import ConsensusDrafter
from wetread.training.engine.run import TrainingRun

_FILLER_REPORT_COUNT = 3
_MAX_UNASSESSED_SAMPLES = 150  # samples with findings that are not assessed, as after a site's calibration
_MAX_BEAM_WIDTH = 16
_SAMPLES_PER_BEAM = 20


@dataclass(frozen=True)
class ReportSample:
    """A target text for one image and one set of states. A model without a classifier has no states."""

    image_index: int
    states: States
    text: str


def build_report_samples(
    run: TrainingRun,
    examples: Sequence[Example],
    predicted_states: Sequence[States],
    calibration: Mapping[str, Calibration],
) -> list[ReportSample]:
    """Build the samples that `writer.rules` and `writer.consensus` call for.

    Args:
        run: The training run.
        examples: The example of each image.
        predicted_states: The states that the model gives each image.
        calibration: The classifier's calibration.

    Returns:
        The samples of training and validation images.
    """
    if not run.recipe.writer.rules:
        return [
            ReportSample(index, predicted_states[index], example.findings)
            for index, example in enumerate(examples)
            if example.findings
        ]
    if run.recipe.writer.consensus:
        return _build_consensus_samples(run, examples, predicted_states)
    unassessed = {name: State.NOT_ASSESSED for name, entry in calibration.items() if not entry.assessed}
    return _build_constrained_samples(examples, predicted_states, unassessed, run.recipe.seed)


def _build_consensus_samples(
    run: TrainingRun, examples: Sequence[Example], predicted_states: Sequence[States]
) -> list[ReportSample]:
    """The target of each image is the most typical draft for its predicted states."""
    indices = [
        index for index, example in enumerate(examples) if example.findings and example.split == "train"
    ]
    drafter = ConsensusDrafter(
        [examples[index].findings or "" for index in indices], [predicted_states[index] for index in indices]
    )
    inputs = list(enumerate(predicted_states))
    generator = random.Random(run.recipe.seed)
    for index, states in generator.sample(inputs, min(_MAX_UNASSESSED_SAMPLES, len(inputs) // 10)):
        masked_findings = generator.sample(FINDINGS, generator.randint(1, 4))
        inputs.append((index, {**states, **dict.fromkeys(masked_findings, State.NOT_ASSESSED)}))
    state_counts = Counter(tuple(states.items()) for _, states in inputs)
    drafts = {}
    with run.progress.track_task("choosing drafts", len(state_counts)) as advance:
        for key, count in state_counts.items():
            drafts[key] = drafter.find_draft(dict(key), min(1 + count // _SAMPLES_PER_BEAM, _MAX_BEAM_WIDTH))
            advance()
    return [ReportSample(index, states, drafts[tuple(states.items())]) for index, states in inputs]


def _build_constrained_samples(
    examples: Sequence[Example],
    predicted_states: Sequence[States],
    unassessed: Mapping[str, State],
    seed: int,
) -> list[ReportSample]:
    """Each image gets a sample for its predicted states, and one for the states of its report.

    The target keeps the report's sentences that agree with the states. Short targets would make the decoder
    stop early, so sentences from other training reports cover the remaining findings.
    """
    sentences = {
        example.findings: extract_allowed_sentences(example.findings)
        for example in examples
        if example.findings
    }
    training_reports = dict.fromkeys(
        example.findings for example in examples if example.findings and example.split == "train"
    )
    filler_reports = [sentences[report] for report in training_reports] or [[]]
    generator = random.Random(seed)
    samples = []
    for index, example in enumerate(examples):
        state_sets = [predicted_states[index]]
        if example.findings:
            labels = get_label_states(example) | dict(unassessed)
            if all(name in labels for name in OBSERVATIONS):
                state_sets.append({name: labels[name] for name in OBSERVATIONS})
        for states in state_sets:
            fillers = list(chain.from_iterable(generator.choices(filler_reports, k=_FILLER_REPORT_COUNT)))
            selected = _select_sentences(sentences.get(example.findings or "", []), fillers, states)
            samples.append(ReportSample(index, states, join_sentences(selected)))
    return samples


def _select_sentences(report_sentences: list[str], fillers: list[str], states: States) -> list[str]:
    """Keep the sentences that agree with `states`, and of `fillers` only those about uncovered findings."""
    selected = []
    covered_findings: set[str] = set()
    for index, sentence in enumerate(report_sentences + fillers):
        claims = parse_claims(sentence)
        if not (claims and claims.agree_with(states)):
            continue
        if index < len(report_sentences) or covered_findings.isdisjoint(claims.states):
            selected.append(sentence)
            covered_findings.update(claims.states, claims.implied_absent.intersection(OPACITIES))
    return repair_sentences(selected, states)
