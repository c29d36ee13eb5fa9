"""Hypothesis strategies that several test modules share."""

from hypothesis import strategies as st

from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.findings import compute_findings
from wetread.observations import OBSERVATIONS

calibrations = st.fixed_dictionaries(
    {
        name: st.sampled_from([True, True, True, False]).map(
            lambda is_assessed: Calibration(assessed=is_assessed, absent_below=0.1, uncertain_from=0.2)
        )
        for name in OBSERVATIONS
    }
).map(lambda by_name: {name: by_name[name] for name in OBSERVATIONS})
logits = st.lists(st.sampled_from([-6.0, -4.0, -3.0, -2.0, -1.0, 2.0]), min_size=14, max_size=14)
findings = st.builds(compute_findings, logits, calibrations)
states = findings.map(lambda by_name: {name: finding.state for name, finding in by_name.items()})
