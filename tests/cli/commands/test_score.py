"""`wetread score` on files."""

import base64
import gzip
import io
import json
from html.parser import HTMLParser

import PIL.Image
import pytest

from wetread import OBSERVATIONS

REFERENCES = "id,report\na,The lungs are clear.\nb,There is cardiomegaly.\n"


@pytest.fixture
def run_score(run_command, tmp_path, monkeypatch):
    """Write the files, run the command on p.* and r.*, and return its JSON part or its error."""
    monkeypatch.chdir(tmp_path)

    def run(kind, files, *options):
        for name, text in files.items():
            (tmp_path / name).write_text(text, "utf-8")
        status, out, err = run_command(
            "score", kind, *list(files)[:2], "--samples", 20, "--format", "json", *options
        )
        assert (status, err.count("\n")) in ((0, 0), (2, 1))
        return err if status else json.loads(out)[kind]

    return run


def test_score_reproduces_published_cvt2distilgpt2_figures(run_score, shared_data):
    data = shared_data / "iu-xray"
    studies = json.loads((data / "annotation.json").read_text())["test"]
    files = {
        "p.csv": (data / "reference" / "cvt2distilgpt2_test_reports.csv").read_text(),
        "r.jsonl": "\n".join(map(json.dumps, reversed(studies))),
    }
    labels = data / "reference" / "chexbert_labels.csv"
    options = ("--id-column", "dicom_id", "--protocol", "r2gen", "--corpus", data, "--labels", labels)
    part = run_score("reports", files, *options)
    values = [part["scores"][name] for name in ("BLEU-1", "BLEU-4", "ROUGE-L", "CIDEr-D")]
    assert values == pytest.approx([0.4734, 0.1752, 0.3761, 0.6941], abs=2e-4)
    constant = [part["constant_baseline"][name] for name in ("BLEU-1", "BLEU-4", "ROUGE-L")]
    assert constant == pytest.approx([0.500, 0.172, 0.363], abs=5e-4)
    assert (part["counts"]["distinct"], round(part["scores"]["macro F1, 14"], 2)) == (4, 0.05)


def test_score_joins_rows_under_any_column_names(run_score):
    files = {"p.csv": "Draft;uid\nThere is cardiomegaly.;b\nThe lungs are clear.;a\n", "r.csv": REFERENCES}
    part = run_score("reports", files, "--column", "draft", "--id-column", "uid")
    assert part["scores"]["ROUGE-L"] == 1
    assert "cardiomegaly." not in json.dumps(part)


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ("id,report\na,x\n", 'p.csv: lacks the id "b" that r.csv has'),
        ("id,report\na,x\nb,x\nc,x\n", 'p.csv: has the id "c" that r.csv lacks'),
        ("id,report\na,x\nb,x\na,x\n", 'p.csv: line 4: the id "a" is repeated; it is on line 2 too'),
        ("id,report\na,x\n,x\n", 'line 3: the cell "id" is empty'),
        ("id,text\na,x\nb,x\n", 'no column "report"; name the right one with --column'),
        ("uid,report\na,x\nb,x\n", 'no column "id"'),
        ("id,report\n", "has no rows"),
        ("id,report\nx/a.png,x\ny/a.png,x\n", 'lacks 2 ids ("a", "b")'),
    ],
)
def test_score_rejects_invalid_table(run_score, predictions, cause):
    assert cause in run_score("reports", {"p.csv": predictions, "r.csv": REFERENCES})


def test_score_counts_empty_prediction_but_not_empty_reference(run_score):
    part = run_score(
        "reports", {"p.csv": "id,report\na,The lungs are clear.\nb,\nc,x\n", "r.csv": REFERENCES + "c,"}
    )
    assert (part["rows"], part["counts"]["empty"], part["scores"]["ROUGE-L"]) == (2, 1, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("output_format", ["csv", "jsonl"])
def test_score_reads_output_of_report_and_label(
    run_score, run_command, tmp_path, chest_pixels, model, output_format
):
    (tmp_path / "images").mkdir()
    PIL.Image.fromarray(chest_pixels).save("images/a.png")
    PIL.Image.new("L", (300, 300)).save("images/b.png")
    reading = model.read(chest_pixels)
    files = {
        f"p.{output_format}": run_command("report", "images", "--format", output_format)[1],
        "r.csv": f'id,report\na,"{reading.report.findings}"\nb,The lungs are clear.\n',
    }
    part = run_score("reports", files)
    assert (part["counts"]["empty"], part["scores"]["ROUGE-L"]) == (1, pytest.approx(0.5))

    labels = {f"l.{output_format}": run_command("label", "r.csv", "--format", output_format)[1]}
    assert run_score("reports", files | labels, "--labels", f"l.{output_format}")["scores"] == part["scores"]
    del files["r.csv"]
    lesion = run_score("findings", files | labels)["tables"]["observations"]["Lung Lesion"]
    assert (lesion["sensitivity"], lesion["accuracy"]) == (1, 0.5)
    assert lesion["calibration error"] == pytest.approx(1 - reading.findings["Lung Lesion"].probability)


def test_score_reads_records_of_caption(run_score):
    records = [
        {"id": "f/a.jpg", "status": "ok", "caption": "- CT", "concepts": [{"cui": "C1"}, {"cui": "C2"}]},
        {"id": "f/b.jpg", "status": "refused", "reason": "blank", "caption": None, "concepts": []},
    ]
    files = {
        "p.jsonl": "\n".join(map(json.dumps, records)),
        "r.csv": "ID,Caption,CUIs\na,CT,C2;C1\nb,MRI,C3\n",
    }
    assert run_score("captions", files)["scores"]["ROUGE-1"] == 0.5
    assert run_score("concepts", files)["scores"]["concept F1"] == 0.5


def test_score_reads_probabilities_and_chexpert_codes(run_score):
    files = {
        "p.csv": "id;Edema\na;0,9\nb;0,6\nc;0,2\nd;1\n",
        "r.csv": "id,Edema\na,-1.0\nb,\nc,0\nd,not assessed\n",
    }
    edema = run_score("findings", files)["tables"]["observations"]["Edema"]
    assert (edema["studies"], edema["AUROC"], edema["specificity"]) == (3, 1, 0.5)
    assert "nor a probability from 0 to 1" in run_score("findings", files | {"p.csv": "id,Edema\na,90\n"})


def test_score_labels_need_every_study_and_observation(run_score):
    files = {"p.csv": REFERENCES, "r.csv": REFERENCES, "l.csv": f"id,{','.join(OBSERVATIONS)}\na,1\nz,1\n"}
    assert 'l.csv: lacks the id "b"' in run_score("reports", files, "--labels", "l.csv")
    assert "all 14" in run_score("reports", files | {"l.csv": "id,Edema\na,1\nb,0\n"}, "--labels", "l.csv")


def test_score_corpus_uses_only_training_rows(run_score):
    corpus = "split,report\ntrain,Pneumothorax.\ntest,The lungs are clear.\ntest,The lungs are clear.\n"
    part = run_score(
        "reports", {"p.csv": REFERENCES, "r.csv": REFERENCES, "c.csv": corpus}, "--corpus", "c.csv"
    )
    assert part["constant_baseline"]["micro F1, 14"] == 0


def test_score_accepts_dataset_as_references(run_command, shared_data):
    roco = shared_data / "roco"
    _, out, _ = run_command(
        "score", "concepts", roco / "valid_concepts.csv", roco, "--split", "val", "--samples", 20
    )
    assert "concept F1 1.000 1.000 to 1.000" in " ".join(out.split())
    assert "C0040405 X-Ray Computed Tomography" in out and "training data" in out


def test_score_out_cannot_overwrite_input(run_score, tmp_path):
    assert "is an input" in run_score("reports", {"p.csv": REFERENCES, "r.csv": REFERENCES}, "--out", "r.csv")
    assert (tmp_path / "r.csv").read_text() == REFERENCES


def test_score_html_is_self_contained_and_escaped(run_command, tmp_path, chest_pixels):
    markup = "<script>alert(1)</script><img src=x>{{ 7 * 7 }}"
    PIL.Image.fromarray(chest_pixels).save(tmp_path / "a.png")
    (tmp_path / "p.csv").write_text(f'id,report,Edema\n"""><b>",{markup},0.1\nb,x,0.9\n')
    (tmp_path / "r.csv").write_text('id,report,Edema,path\n"""><b>",Edema.,1,a.png\nb,y,0,lost.png\n')
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    for kind in ("reports", "findings"):
        arguments = (kind, tmp_path / "p.csv", tmp_path / "r.csv", "--format", "html", "--samples", 20)
        parser.feed(run_command("score", *arguments)[1])
    assert {markup, '"><b>', "unreadable image", "AUROC 0.000"} <= set(texts)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert sum(tag == "svg" for tag, _ in tags) == 3
    sources = [attributes["src"].split(",") for _, attributes in tags if "src" in attributes]
    assert [scheme for scheme, _ in sources] == ["data:image/jpeg;base64"] * 2
    assert max(PIL.Image.open(io.BytesIO(base64.b64decode(sources[0][1]))).size) == 320


def test_score_reads_gzipped_labels_and_rejects_records_without_labels(run_score, tmp_path):
    (tmp_path / "l.csv.gz").write_bytes(gzip.compress(f"id,{','.join(OBSERVATIONS)}\na,1\nb,1\n".encode()))
    files = {"p.csv": REFERENCES, "r.csv": REFERENCES, "l.jsonl": '{"id": "a"}\n{"id": "b"}'}
    assert run_score("reports", files, "--labels", "l.csv.gz")["scores"]["F1 per report"] == 0.5
    assert "no column is named after an observation" in run_score("reports", files, "--labels", "l.jsonl")


def test_score_parses_pandas_lists(run_score):
    files = {"p.csv": "id,CUIs\na,\"['C1', 'C2']\"\nb,[]\n", "r.csv": "id,CUIs\na,C2;C1\nb,C3\n"}
    part = run_score("concepts", files)
    assert (part["scores"]["concept F1"], part["counts"]["empty"]) == (0.5, 1)
    assert "semicolon" in run_score("concepts", files | {"p.csv": "id,CUIs\na,C1|C2\nb,\n"})


USER_TABLE = """id,path,split,report,Edema
a,a1.png,test,,
a,a2.png,,There is edema.,1
b,b.png,test,The lungs are clear.,
c,c1.png,train,Pneumothorax.,0
"""


def test_score_reads_user_table_as_training_does(run_score):
    files = {
        "p.csv": "id,report,Edema\na,There is edema.,0.9\nb,The lungs are clear.,0.9\n",
        "r.csv": USER_TABLE,
    }
    part = run_score("reports", files, "--split", "test", "--corpus", "r.csv")
    assert (part["rows"], part["scores"]["ROUGE-L"]) == (2, 1)
    assert part["constant_baseline"]["micro F1, 14"] == 0
    assert run_score("findings", files, "--split", "test")["scores"]["mean accuracy"] == 1
    assert 'lacks the id "c"' in run_score("reports", files)
    assert 'no row in the split "val"' in run_score("reports", files, "--split", "val")
    assert 'no column "split"' in run_score("reports", files | {"r.csv": REFERENCES}, "--split", "test")
    assert "another value" in run_score("reports", files | {"r.csv": USER_TABLE + "b,b2.png,test,Other.,\n"})


def test_score_corpus_with_paths_keeps_every_row(run_score):
    text = " ".join(words := [f"w{n}" for n in range(30)])
    corpus = "path,report\n" + "".join(f"{word}-{n}.png,{word}\n" for word in words for n in range(3))
    files = {"p.csv": f"id,report\na,{text}\n", "r.csv": f"id,report\na,{text}\n", "c.csv": corpus}
    assert run_score("reports", files, "--protocol", "r2gen", "--corpus", "c.csv")["scores"]["ROUGE-L"] == 1


@pytest.fixture
def iu_directory(tmp_path):
    """IU X-ray's tables, without an image."""
    studies = {
        "train": [{"id": "CXR1", "report": "Edema."}],
        "test": [{"id": "CXR2", "report": "Clear lungs."}],
    }
    (tmp_path / "iu").mkdir()
    (tmp_path / "iu" / "annotation.json").write_text(json.dumps(studies))
    (tmp_path / "iu" / "indiana_reports.csv").write_text(
        "uid,findings,impression\n1,,Sick.\n2,,No disease.\n"
    )
    (tmp_path / "p.csv").write_text("id,findings,impression\nCXR2,Clear lungs.,No disease.\n")
    return tmp_path / "iu"


@pytest.mark.parametrize("references", ["", "annotation.json"])
@pytest.mark.parametrize("column", ["findings", "impression"])
def test_score_dataset_without_images_gives_requested_section(run_command, iu_directory, references, column):
    _, out, _ = run_command(
        "score", "reports", iu_directory.parent / "p.csv", iu_directory / references, "--column", column
    )
    assert "ROUGE-L 1.000" in " ".join(out.split())


def test_out_cannot_overwrite_dataset_file(run_command, iu_directory):
    for words in (("score", "reports", iu_directory.parent / "p.csv"), ("evaluate",), ("data", "check")):
        status, _, err = run_command(*words, iu_directory, "--out", iu_directory / "annotation.json")
        assert (status, "would overwrite" in err) == (2, True)
    assert "CXR2" in (iu_directory / "annotation.json").read_text()


def test_score_takes_several_systems_and_writes_tables_and_plots(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cells in {"r": "0101", "p": "0101", "x": "0111", "y": "1010"}.items():
        (tmp_path / f"{name}.csv").write_text("id,Cavity\n" + "".join(map("{},{}\n".format, "abcd", cells)))
    arguments = ("findings", "p.csv", "r.csv", "--against", "x.csv", "--against", "y.csv", "--samples", 5)
    status, out, _ = run_command("score", *arguments, "--format", "markdown", "--plots", "plots")
    (row, *_) = (line for line in out.splitlines() if line.startswith("| AUROC, Cavity"))
    assert (status, [cell.split()[0] for cell in row.split("|")[2:-1]]) == (0, ["1.000", "0.750", "0.000"])
    assert (tmp_path / "plots" / "cavity-roc.svg").is_file()
    assert "--plots must be a directory" in run_command("score", *arguments, "--plots", "x.csv")[2]
    assert "is an input" in run_command("score", *arguments, "--out", "y.csv")[2]
