"""Write the findings section from a recipe's templates: each finding's state selects one sentence."""

from dataclasses import replace

from wetread.language.reports.composer import Composer
from wetread.language.reports.repair import format_statement, join_sentences
from wetread.observations import FINDINGS, State
from wetread.recipes.settings import WriterSettings
from wetread.records.chest import Reading, Report


def write_from_templates(reading: Reading, settings: WriterSettings, composer: Composer) -> Reading:
    """Add a report with one sentence for each finding that is positive or absent, the positive ones first.

    Args:
        reading: The study's reading.
        settings: Its `sentences`, even empty ones, replace the plain sentences.
        composer: Writes the closing line and the impression.

    Returns:
        The reading with its report.
    """
    states = reading.states
    positive = [name for name in FINDINGS if states[name].positive]
    absent = [name for name in FINDINGS if states[name] is State.ABSENT]
    sentences = [_select_sentence(name, states[name], settings) for name in (*positive, *absent)]
    findings = " ".join(filter(None, [*sentences, composer.compose_closing_line(reading)]))
    impression = composer.compose_impression(reading)
    return replace(reading, report=Report(findings or impression, impression))


def _select_sentence(name: str, state: State, settings: WriterSettings) -> str:
    for state_name, sentence in settings.sentences.get(name, {}).items():
        if state_name == state.value:
            return sentence
    return join_sentences([format_statement(name, state)])
