import pytest
from support.draft_rules import build_reading

from wetread.errors import InputError
from wetread.language.reports.composer import Composer
from wetread.language.reports.wording import DEFAULT_WORDING_FILE, load_wording

DENIAL = '[[denials]]\nsection = "lungs"\n'


def test_load_wording_validates_default_file_as_override():
    assert load_wording(DEFAULT_WORDING_FILE) == load_wording()


def test_load_wording_merges_site_entries(tmp_path):
    path = tmp_path / "site.toml"
    path.write_text(
        '[findings.Edema]\nnoun = "pulmonary oedema"\n'
        '[findings.TB]\nsection = "lungs"\nnoun = "tuberculosis"\nrecommendation = "isolation is advised"\n'
        '[[denials]]\nsection = "pleura"\ntext = "No pneumothorax."\ndenies = ["Pneumothorax"]\n',
        encoding="utf-8-sig",
    )
    report = Composer(load_wording(path)).compose(build_reading({"Edema": "present", "TB": "present"}))
    assert report.impression == "Pulmonary oedema. Tuberculosis; isolation is advised."
    assert "There is tuberculosis. No pneumothorax. Not assessed" in report.findings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("[impression", "not a UTF-8 TOML file"),
        ('[impression]\nnomral = "Normal."', "impression.nomral: unknown key"),
        ('[impression]\nnormal = " "', "impression.normal: "),
        ('[impression]\ncritical = "ALERT"', "lacks the placeholder {item}"),
        ('[impression]\ncritical = "{item.upper}"', "unknown placeholder"),
        ('[impression]\ncritical = "{item"', "impression.critical: "),
        ("[certainty.high]\nmin_probability = 0.05", "must be at least medium.min_probability"),
        ('[findings.Oedema]\nnoun = "oedema"', "findings.Oedema.section: Field required"),
        ('[findings.Edema]\nnoun = ""', "noun or plural is required"),
        (DENIAL + 'text = "No edema."\ndenies = ["Oedema"]', 'lists "Oedema"'),
        (DENIAL + 'text = "No edema or pneumonia."\ndenies = ["Edema"]', "also denies Pneumonia"),
        (DENIAL + 'text = "Clear lungs."\ndenies = ["Lung Opacity"]', "also denies Atelectasis"),
        (DENIAL + 'text = "Edema."\ndenies = ["Edema"]', "states Edema"),
    ],
)
def test_load_wording_names_file_and_cause(tmp_path, content, cause):
    path = tmp_path / "site.toml"
    if content:
        path.write_text(content)
    with pytest.raises(InputError) as error:
        load_wording(path)
    assert error.value.source == str(path)
    assert cause in error.value.cause


@pytest.mark.slow
def test_report_command_applies_wording(run_command, example_path, tmp_path):
    path = tmp_path / "site.toml"
    path.write_text('[impression]\nrecommendation = "{item} -- {recommendation}"')
    _, output, _ = run_command("report", example_path, "--wording", path, "--format", "jsonl")
    assert " -- CT is recommended" in output
