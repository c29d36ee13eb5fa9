"""Compose a draft report from a reading's structured findings.

Every sentence is selected by the states of the findings, so the text agrees with them by construction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from wetread.language.labeler import label
from wetread.language.reports.opacities import OPACITY_FINDINGS, describe_opacities
from wetread.language.reports.statements import (
    PARENTS,
    Statement,
    capitalize,
    collect_positive_findings,
    describe_finding,
    get_severity,
    join_list,
)
from wetread.language.reports.wording import SECTIONS, Denial, Wording
from wetread.observations import (
    FINDINGS,
    INCIDENTAL_FINDINGS,
    NO_FINDING,
    OPACITIES,
    OTHER_FINDINGS,
    URGENT,
    State,
)
from wetread.records.chest import Finding, Reading, Report

MAX_IMPRESSION_ITEMS = 3
_MAX_REVIEW_TARGETS = 2  # indeterminate findings that an inconclusive impression names
_MAX_NORMAL_RATIO = 0.5
# What "no acute cardiopulmonary abnormality" denies.
_ACUTE_FINDINGS = frozenset({*URGENT, *OPACITIES, "Lung Opacity", "Cardiomegaly"})


@dataclass(frozen=True)
class Composer:
    """Writes drafts in one wording. It is safe to share between threads."""

    wording: Wording

    def compose(self, reading: Reading) -> Report:
        """Compose the findings section and the impression of `reading`."""
        statements = self._build_statements(reading)
        return Report(
            self._format_findings(reading, statements), self._format_impression(reading, statements)
        )

    def compose_impression(self, reading: Reading) -> str:
        """Compose the impression alone, for a writer that has a findings section of its own."""
        return self._format_impression(reading, self._build_statements(reading))

    def compose_closing_line(self, reading: Reading) -> str:
        """Return the line that names the indeterminate findings, or an empty string if there are none."""
        findings = _get_reportable_findings(reading)
        names = self._get_short_names(findings, State.INDETERMINATE)
        return self.wording.limits.indeterminate.format(findings=", ".join(names)) if names else ""

    def _build_statements(self, reading: Reading) -> list[Statement]:
        positives = collect_positive_findings(_get_reportable_findings(reading), self.wording)
        opacities = [finding for finding in positives if finding.name in OPACITY_FINDINGS]
        others = [finding for finding in positives if finding.name not in OPACITY_FINDINGS]
        return [
            *describe_opacities(opacities, self.wording),
            *(describe_finding(finding, self.wording) for finding in others),
        ]

    def _format_findings(self, reading: Reading, statements: Sequence[Statement]) -> str:
        findings = _get_reportable_findings(reading)
        ratio = reading.measurements.cardiothoracic_ratio
        deniable = _find_deniable(findings)
        has_high_ratio = ratio is not None and round(ratio, 2) > _MAX_NORMAL_RATIO
        # A heart with a high ratio is not called normal in size.
        denials = self._select_denials(findings, deniable - {"Cardiomegaly"} if has_high_ratio else deniable)

        technique = self.wording.technique
        lines = [getattr(technique, reading.view or "unknown")]
        if reading.warnings:
            lines.append(technique.warning)
        for section in SECTIONS:
            sentences = [
                (statement.findings[0].name == "Cardiomegaly", statement.sentence)
                for statement in statements
                if statement.section == section
            ]
            sentences += [
                ("Cardiomegaly" in denial.denies, denial.text)
                for denial in denials
                if denial.section == section
            ]
            lines += [
                self._add_ratio(reading, sentence) if is_heart_size else sentence
                for is_heart_size, sentence in sentences
            ]
            if section == "heart" and ratio is not None and not _states_heart_size(statements, denials):
                ratio_wording = self.wording.ratio
                is_ruled_out = has_high_ratio and "Cardiomegaly" in deniable
                template = ratio_wording.high if is_ruled_out else ratio_wording.alone
                lines.append(template.format(ratio=self._format_ratio(reading, ratio)))
        lines += [self._format_not_assessed(reading), self.compose_closing_line(reading)]
        return " ".join(capitalize(line) for line in lines if line)

    def _select_denials(self, findings: Mapping[str, Finding], deniable: set[str]) -> list[Denial]:
        positive = {name for name, finding in findings.items() if finding.state.positive}
        selected = []
        denied: set[str] = set()
        for denial in self.wording.denials:
            is_true = deniable.issuperset(denial.denies + denial.requires) and positive.isdisjoint(
                denial.unless
            )
            if is_true and denied.isdisjoint(denial.denies):
                selected.append(denial)
                denied.update(denial.denies)
        return selected

    def _add_ratio(self, reading: Reading, sentence: str) -> str:
        """Append the cardiothoracic ratio to the `sentence` about the heart's size."""
        ratio = reading.measurements.cardiothoracic_ratio
        if ratio is None:
            return sentence
        is_low = reading.findings["Cardiomegaly"].state.positive and round(ratio, 2) <= _MAX_NORMAL_RATIO
        template = self.wording.ratio.low if is_low else self.wording.ratio.agrees
        return template.format(statement=sentence.removesuffix("."), ratio=self._format_ratio(reading, ratio))

    def _format_ratio(self, reading: Reading, ratio: float) -> str:
        template: str = getattr(self.wording.ratio, reading.view or "unknown")
        return template.format(ratio=f"{ratio:.2f}")

    def _format_not_assessed(self, reading: Reading) -> str:
        findings = _get_reportable_findings(reading)
        stated = find_implied_positives(findings)
        unassessed = {name: findings[name] for name in FINDINGS if name not in stated}
        names = [*self.wording.limits.never_assessed, *self._get_short_names(unassessed, State.NOT_ASSESSED)]
        return self.wording.limits.not_assessed.format(findings=", ".join(names)) if names else ""

    def _get_short_names(self, findings: Mapping[str, Finding], state: State) -> list[str]:
        """Return the distinct short names of the findings in `state`, the most severe first."""
        names = [name for name, finding in findings.items() if finding.state is state]
        names.sort(key=lambda name: -get_severity(name, self.wording))
        stated = {self._get_short_name(name) for name, each in findings.items() if each.state.positive}
        short_names = dict.fromkeys(map(self._get_short_name, names))
        return [f"other {name}" if name in stated else name for name in short_names]

    def _get_short_name(self, name: str) -> str:
        wording = self.wording.get_finding(name)
        return wording.short or wording.noun or wording.plural

    def _format_impression(self, reading: Reading, statements: Sequence[Statement]) -> str:
        urgent = frozenset(reading.priority.urgent_findings if reading.priority else ())
        ranked = sorted(statements, key=lambda statement: _get_rank(statement, urgent), reverse=True)
        relevant = [each for each in ranked if not each.is_incidental or not urgent.isdisjoint(each.names)]
        if any(each.state.positive and _is_pathology(name) for name, each in reading.all_findings.items()):
            lines, relevant = [], relevant or ranked
        else:
            lines = [self._format_negative_summary(reading)]
        # A critical finding or a recommendation is never the item that is left out.
        by_need = sorted(relevant, key=lambda each: not (each.is_critical or each.recommendation))
        shown = sorted(by_need[: MAX_IMPRESSION_ITEMS - len(lines)], key=relevant.index)
        # Present and urgent findings that do not fit continue the last item that has no recommendation.
        remaining = [
            each.item
            for each in relevant
            if each not in shown and (_is_present_pathology(each) or not urgent.isdisjoint(each.names))
        ]
        continued = next((each for each in reversed(shown) if not each.recommendation), None)
        for statement in shown:
            lines.append(self._format_item(statement, remaining if statement is continued else (), urgent))
        return " ".join(map(capitalize, lines))

    def _format_item(self, statement: Statement, others: Sequence[str], urgent: frozenset[str]) -> str:
        templates = self.wording.impression
        item = capitalize(statement.item)
        if others:
            item = templates.continuation.format(item=item, others=join_list(others, "and"))
        if statement.recommendation:
            item = templates.recommendation.format(item=item, recommendation=statement.recommendation)
        if statement.is_critical:
            item = templates.critical.format(item=item)
        elif not urgent.isdisjoint(statement.names):
            item = templates.urgent.format(item=item)
        return f"{item}."

    def _format_negative_summary(self, reading: Reading) -> str:
        """Return the first impression item of a study in which no pathology is present or uncertain."""
        templates = self.wording.impression
        findings = _get_reportable_findings(reading)
        indeterminate = [
            name
            for name, each in findings.items()
            if each.state is State.INDETERMINATE and _is_pathology(name)
        ]
        if indeterminate:
            indeterminate.sort(
                key=lambda name: -get_severity(name, self.wording) * (findings[name].probability or 0)
            )
            # Lung Opacity is indeterminate whenever one of its subtypes is, and says less.
            specific = [name for name in indeterminate if name != "Lung Opacity"] or indeterminate
            names = list(dict.fromkeys(map(self._get_short_name, specific)))[:_MAX_REVIEW_TARGETS]
            return templates.inconclusive.format(findings=", ".join(names))
        if all(finding.state is State.NOT_ASSESSED for finding in reading.findings.values()):
            return templates.nothing_assessed
        study_state = reading.findings[NO_FINDING].state
        if study_state not in (State.PRESENT, State.NOT_ASSESSED):
            return templates.inconclusive_without_focus
        if reading.warnings:
            return templates.normal_with_warning
        is_normal = study_state is State.PRESENT and all(
            findings[name].state is State.ABSENT for name in _ACUTE_FINDINGS
        )
        return templates.normal if is_normal else templates.partly_normal


def _get_reportable_findings(reading: Reading) -> dict[str, Finding]:
    return {name: finding for name, finding in reading.all_findings.items() if name != NO_FINDING}


def _is_custom_label(name: str) -> bool:
    return name not in FINDINGS and name not in OTHER_FINDINGS


def _is_pathology(name: str) -> bool:
    """Whether the finding `name` excludes a normal impression. Devices and chronic findings do not."""
    return name != NO_FINDING and name not in INCIDENTAL_FINDINGS


def _is_present_pathology(statement: Statement) -> bool:
    return statement.findings[0].is_present and _is_pathology(statement.findings[0].name)


def _states_heart_size(statements: Sequence[Statement], denials: Sequence[Denial]) -> bool:
    is_stated = any(statement.findings[0].name == "Cardiomegaly" for statement in statements)
    return is_stated or any("Cardiomegaly" in denial.denies for denial in denials)


def _get_rank(statement: Statement, urgent: frozenset[str]) -> tuple[bool, bool, bool, bool, float]:
    """Rank critical, urgent, present and then uncertain pathologies; ties by severity * probability."""
    score = max(finding.severity * finding.probability for finding in statement.findings)
    is_urgent = not urgent.isdisjoint(statement.names)
    is_pathology = _is_pathology(statement.names[0])
    return statement.is_critical, is_urgent, _is_present_pathology(statement), is_pathology, score


def find_implied_positives(findings: Mapping[str, Finding]) -> set[str]:
    """Return the findings of which a positive finding is a subtype."""
    positive = [name for name, finding in findings.items() if finding.state.positive]
    return {parent for name in positive for parent in _get_ancestors(name)}


def _find_deniable(findings: Mapping[str, Finding]) -> set[str]:
    """Return the absent findings that have no subtype which is positive or indeterminate."""
    deniable = {name for name, finding in findings.items() if finding.state is State.ABSENT}
    for name, finding in findings.items():
        if finding.state.positive or finding.state is State.INDETERMINATE:
            deniable -= _get_ancestors(name)
            if _is_custom_label(name):  # it may be a lung disease, so the lungs are not clear
                deniable.discard("Lung Opacity")
    return deniable


@lru_cache(maxsize=1024)
def _get_ancestors(name: str) -> frozenset[str]:
    """Return the observations that the finding `name` is a subtype of. A custom label's name is labeled."""
    if _is_custom_label(name):
        parents = set(label(name.replace("_", " "))) - {NO_FINDING}
    else:
        parents = {PARENTS[name]} if name in PARENTS else set()
    return frozenset(parents).union(*map(_get_ancestors, parents))
