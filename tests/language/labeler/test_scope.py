"""The labeler on sentences written for these tests. `+` is present, `?` uncertain and `-` absent."""

from pathlib import Path

import pytest

from wetread.language.labeler import label
from wetread.observations import NO_FINDING, State

NAMES = {
    "mediastinum": "Enlarged Cardiomediastinum",
    "heart": "Cardiomegaly",
    "opacity": "Lung Opacity",
    "lesion": "Lung Lesion",
    "edema": "Edema",
    "consolidation": "Consolidation",
    "pneumonia": "Pneumonia",
    "atelectasis": "Atelectasis",
    "ptx": "Pneumothorax",
    "effusion": "Pleural Effusion",
    "pleura": "Pleural Other",
    "fracture": "Fracture",
    "device": "Support Devices",
}
STATES = {"+": State.PRESENT, "?": State.UNCERTAIN, "-": State.ABSENT}

PLAIN = {
    "There is a support device.": "+device",
    "A support device may be present.": "?device",
    "The mediastinum is widened.": "+mediastinum",
    "The mediastinum may be widened.": "?mediastinum",
    "The heart may be enlarged.": "?heart",
    "Possible lung nodule or mass.": "?lesion",
    "There is a lung nodule or mass.": "+lesion",
    "There is no lung nodule or mass.": "-lesion",
    "There is pleural thickening.": "+pleura",
    "There may be pleural thickening.": "?pleura",
    "Possible pulmonary edema.": "?edema",
    "There may be a pleural effusion.": "?effusion",
    "There is a lung opacity.": "+opacity",
    "There is a fracture.": "+fracture",
    "Findings are consistent with pneumonia.": "+pneumonia",
    "Pneumonia cannot be excluded.": "?pneumonia",
    "Left hydropneumothorax.": "+ptx +effusion",
}
NEGATION = {
    "No effusion, pneumothorax or consolidation.": "-effusion -ptx -consolidation",
    "No edema, large effusion, or pneumothorax is seen today.": "-edema -effusion -ptx",
    "There is no edema, effusion or pneumothorax identified.": "-edema -effusion -ptx",
    "Neither edema nor effusion.": "-edema -effusion",
    "A pneumothorax is not seen.": "-ptx",
    "Edema, effusion and pneumothorax are absent.": "-edema -effusion -ptx",
    "Both lungs are free of infiltrates.": "-opacity",
    "No opacity to suggest pneumonia.": "-opacity -pneumonia",
    "No opacity suspicious for pneumonia.": "-opacity -pneumonia",
    "No pneumothorax, small left effusion.": "-ptx +effusion",
    "No pneumothorax, minimal atelectasis or scarring.": "-ptx ?atelectasis ?opacity",
    "No pneumothorax, possible effusion.": "-ptx ?effusion",
    "No pneumothorax but there is an effusion.": "-ptx +effusion",
    "No pneumothorax and the effusion is unchanged.": "-ptx +effusion",
    "Cardiomegaly without edema.": "+heart -edema",
    "Cardiomegaly is present and effusion is not seen.": "+heart -effusion",
    "Left effusion, hemidiaphragm not visible.": "+effusion",
    "Small effusion - no pneumothorax.": "+effusion -ptx",
    "Not only edema but also effusion.": "+edema +effusion",
    "Atelectasis rather than pneumonia.": "+atelectasis -pneumonia",
    "No left pneumothorax. Right pneumothorax.": "+ptx",
}
CHANGE = {
    "No change in the left effusion.": "+effusion",
    "No significant interval change in cardiomegaly and edema.": "+heart +edema",
    "No pneumothorax or change in the effusion.": "-ptx +effusion",
    "The effusion has resolved.": "-effusion",
    "The edema and effusions have completely resolved.": "-edema -effusion",
    "The effusion has not resolved.": "+effusion",
    "The effusion has almost completely resolved.": "+effusion",
    "Resolving pneumonia.": "+pneumonia",
    "Resolved pneumothorax with residual atelectasis.": "-ptx +atelectasis",
    "Interval resolution of the edema.": "-edema",
    "Partial resolution of the edema.": "+edema",
    "The pneumothorax is no longer visible.": "-ptx",
    "A nodule, not seen on the prior study.": "+lesion",
    "The chest tube has been removed.": "-device",
    "The feeding tube tip is not seen.": "+device",
    "Interval removal of the right PICC.": "-device",
    "Small pneumothorax following chest tube removal.": "+ptx -device",
    "Removal of the chest tube, pneumothorax persists.": "+ptx -device",
    "The ETT has been removed and the NG tube remains.": "+device",
    "No pneumothorax after central line placement.": "-ptx +device",
}
HEDGES = {
    "Atelectasis versus pneumonia.": "?atelectasis ?pneumonia",
    "Atelectasis vs. early pneumonia.": "?atelectasis ?pneumonia",
    "Nodule versus vessel on end.": "?lesion",
    "Basal opacity may reflect atelectasis or pneumonia.": "+opacity ?atelectasis ?pneumonia",
    "Basal opacity, pneumonia not excluded.": "+opacity ?pneumonia",
    "Basal opacity, likely atelectasis.": "+opacity ?atelectasis",
    "The opacity is likely due to atelectasis.": "+opacity ?atelectasis",
    "Cannot rule out a small pneumothorax.": "?ptx",
    "A tiny pneumothorax can't be entirely ruled out.": "?ptx",
    "An effusion is suspected on the left.": "?effusion",
    "Pneumonia is difficult to exclude.": "?pneumonia",
    "Pneumonia would be hard to exclude in this setting.": "?pneumonia",
    "Cardiomegaly with possible edema.": "+heart ?edema",
    "?pneumonia": "?pneumonia",
    "Pneumonia? Small effusion.": "?pneumonia +effusion",
    "If a fracture is a worry, obtain rib views.": "",
    "If there is a fracture, rest is advised.": "",
    "CT is advised to exclude a nodule.": "",
}
SIZES = {
    "Heart size is normal.": "-heart",
    "Mediastinal contours are normal.": "-mediastinum",
    "The cardiomediastinal silhouette is normal.": "-heart -mediastinum",
    "The cardiomediastinal silhouette is widened.": "+mediastinum",
    "The heart, mediastinum and hila are unremarkable.": "-heart -mediastinum",
    "Normal heart and mediastinum.": "-heart -mediastinum",
    "Borderline heart size.": "?heart",
    "Borderline cardiomegaly.": "?heart",
    "The heart is at the upper limit of normal.": "-heart",
    "The heart is not enlarged, left basal consolidation.": "-heart +consolidation",
    "The heart is unchanged and within normal limits.": "-heart",
    "The heart is large.": "+heart",
    "Enlargement of the cardiac silhouette.": "+heart",
    "No cardiac enlargement or mediastinal widening.": "-heart -mediastinum",
    "No effusion, heart enlarged.": "-effusion +heart",
    "Enlarged heart and normal mediastinum.": "+heart -mediastinum",
    "The heart is enlarged and the mediastinum is normal.": "+heart -mediastinum",
    "Stable heart size, enlarged pulmonary arteries.": "",
    "Large hernia behind the heart.": "",
    "Behind the heart is a large hernia.": "",
    "Mediastinal lymph nodes are enlarged.": "",
}
WORDS = {
    "Pericardial effusion.": "",
    "Pleural and pericardial effusions.": "+effusion",
    "Mass effect on the trachea. Subcutaneous edema.": "",
    "Calcified granuloma.": "",
    "Fractured sternotomy wire.": "",
    "Pulmonary oedema and a haemothorax.": "+edema +effusion",
    "Left lower lobe collapse with patchy shadowing.": "+atelectasis +opacity",
    "Small R PTX. Rib fx. ETT in situ. CHF.": "+ptx +fracture +device +edema",
    "Opacity concerning for infection.": "+opacity ?pneumonia",
    "A nodular opacity at the apex.": "+opacity +lesion",
    "A nodular opacity, in keeping with a nipple shadow.": "+opacity",
}
LAYOUT = {
    "Pneumothorax: no": "-ptx",
    "Pneumothorax: No\nEffusion: Yes\nHeart size: Normal": "-ptx +effusion -heart",
    "Pneumothorax: no Pleural effusion: small Rib fracture: none": "-ptx +effusion -fracture",
    "Pneumothorax: no, effusion: yes": "-ptx +effusion",
    "Effusion: no significant": "-effusion",
    "Pneumothorax - absent": "-ptx",
    "Pneumothorax? No.": "-ptx",
    "Pneumothorax: no pneumothorax.": "-ptx",
    "Pneumothorax: no\nsmall effusion": "-ptx +effusion",
    "Effusion/pneumothorax: none": "-effusion -ptx",
    "Lines and tubes:\nPleura: no effusion": "-effusion",
    "Lines and tubes: none": "-device",
    "No pneumothorax.Small effusion..Cardiomegaly": "-ptx +effusion +heart",
    "no pneumothorax there is an effusion": "-ptx +effusion",
    "no pneumothorax heart is enlarged": "-ptx +heart",
    "lungs are normal heart is enlarged": "+heart",
    "No pneumothorax Cardiomegaly is present": "-ptx +heart",
    "No pneumothoraxSmall effusion": "-ptx +effusion",
    "Noeffusion. Leftpneumothorax.": "-effusion +ptx",
    "No pneumothorax\nCardiomegaly": "-ptx +heart",
    "There is no focal\n consolidation, effusion or\n pneumothorax.": "-consolidation -effusion -ptx",
    "1) no edema\n2) effusion": "-edema +effusion",
    "No 2.5 cm nodule.": "-lesion",
}
SECTIONS = {
    "INDICATION: rule out pneumonia. FINDINGS: Small effusion.": "+effusion",
    "History: Fall. Known edema.\nImpression: No fracture.": "-fracture",
    "Indication: pneumonia. The heart is enlarged.": "+heart",
    "CLINICAL HISTORY\nPneumonia\n\nREPORT\nNo effusion": "-effusion",
    "INDICATION: ?edema\n\nThe heart is enlarged.\n\nIMPRESSION: No edema.": "+heart -edema",
    "Comparison: none. Small effusion. Impression: No edema.": "+effusion -edema",
    "Indication: Findings: effusion": "+effusion",
    "Clinical details: pneumonia\nLungs: atelectasis\nImpression: as above": "+atelectasis",
    "Rule out pneumonia.": "",
}
CASES = PLAIN | NEGATION | CHANGE | HEDGES | SIZES | WORDS | LAYOUT | SECTIONS


def parse_expected(expected):
    return {NAMES[item[1:]]: STATES[item[0]] for item in expected.split()}


def unescape_text(text):
    return text.replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t")


def get_finding_states(text):
    return {name: found.state for name, found in label(text).items() if name != NO_FINDING}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_label_returns_expected_states(text, expected):
    assert get_finding_states(text) == parse_expected(expected)


def test_label_matches_case_file():
    lines = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines()
    cases = [line.rpartition(" =") for line in lines if line and not line.startswith("# ")]
    failures = [
        text
        for text, _, expected in cases
        if get_finding_states(unescape_text(text)) != parse_expected(expected)
    ]
    assert cases
    assert failures == []


@pytest.mark.parametrize("rewrite", [str.upper, str.lower, str.title, lambda text: text.replace(" ", "  ")])
def test_label_ignores_case_and_spacing_in_punctuated_text(rewrite):
    for text in PLAIN | NEGATION | CHANGE | HEDGES | SIZES | WORDS | SECTIONS:
        assert get_finding_states(rewrite(text)) == get_finding_states(text), text
