"""Make a decoder's sentences agree with the findings: drop the false ones and add the missing ones."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from wetread.language.reports.claims import States, extend_coverage, get_required_findings, parse_claims
from wetread.language.reports.composer import Composer
from wetread.language.reports.rules import find_rule_violations
from wetread.observations import FINDINGS, SEVERITY, State
from wetread.records.chest import Finding, Reading, Report

# Stored decoders were trained on these phrases, and the grammar lists them. They are not a site's wording.
_PLAIN_NAMES: Mapping[str, str] = {
    "Enlarged Cardiomediastinum": "mediastinal widening",
    "Cardiomegaly": "cardiomegaly",
    "Lung Opacity": "a lung opacity",
    "Lung Lesion": "a lung nodule or mass",
    "Edema": "pulmonary edema",
    "Consolidation": "consolidation",
    "Pneumonia": "pneumonia",
    "Atelectasis": "atelectasis",
    "Pneumothorax": "a pneumothorax",
    "Pleural Effusion": "a pleural effusion",
    "Pleural Other": "pleural thickening",
    "Fracture": "a fracture",
    "Support Devices": "a support device",
}


def repair_sentences(sentences: Iterable[str], states: States) -> list[str]:
    """Keep the sentences that agree with `states`, and add a plain one for each required finding left out.

    Args:
        sentences: Sentences in lower case, without periods.
        states: The study's states.

    Returns:
        The added positive sentences, the kept ones, and then the added denials.
    """
    kept = []
    covered = frozenset[str]()
    for sentence in sentences:
        if (extended := extend_coverage(covered, sentence, states)) is not None:
            kept.append(sentence)
            covered = extended
    required = get_required_findings(states)
    missing = [name for name in FINDINGS if name in required and name not in covered]
    missing.sort(key=lambda name: (states[name] is not State.PRESENT, -SEVERITY[name]))
    positives = [format_statement(name, states[name]) for name in missing if states[name].positive]
    denials = [format_statement(name, states[name]) for name in missing if not states[name].positive]
    return [*positives, *kept, *denials]


def sort_by_probability(sentences: Iterable[str], findings: Mapping[str, Finding]) -> list[str]:
    """Repair `sentences`, and move the positive ones to the front in descending order of probability."""

    def get_probability(sentence: str) -> float:
        claims = parse_claims(sentence)
        addressed = [findings[name] for name in claims.states] if claims else []
        return max((finding.probability or 1 for finding in addressed if finding.state.positive), default=0)

    states = {name: finding.state for name, finding in findings.items()}
    return sorted(repair_sentences(sentences, states), key=get_probability, reverse=True)


def finalize_report(sentences: Iterable[str], reading: Reading, composer: Composer) -> Report:
    """Build a report that follows the draft rules, whatever the decoder wrote.

    Args:
        sentences: The decoder's sentences in lower case, without periods.
        reading: The study's reading.
        composer: Writes the closing line and the impression, and the whole report if the decoder cannot.

    Returns:
        The report.
    """
    repaired = repair_sentences(sentences, reading.states)
    # The grammar has no words for other findings.
    if not repaired or any(finding.state.positive for finding in reading.other_findings.values()):
        return composer.compose(reading)
    findings = f"{join_sentences(repaired)} {composer.compose_closing_line(reading)}".rstrip()
    report = Report(findings, composer.compose_impression(reading))
    return composer.compose(reading) if find_rule_violations(replace(reading, report=report)) else report


def format_statement(name: str, state: State) -> str:
    """Return the plain sentence for a present, uncertain or absent finding, in lower case and no period."""
    if state is State.PRESENT:
        return f"there is {_PLAIN_NAMES[name]}"
    if state is State.UNCERTAIN:
        return f"there may be {_PLAIN_NAMES[name]}"
    if name == "Cardiomegaly":
        return "the heart is normal in size"
    return f"there is no {_PLAIN_NAMES[name].removeprefix('a ')}"


def join_sentences(sentences: Iterable[str]) -> str:
    """Join lower-case `sentences` into text with capitals and periods."""
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences)
