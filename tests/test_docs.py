"""The manual's examples run, its generated pages are current, and its names and links exist.

Code blocks are treated by their language tag: `sh` and `python` are run, whereas `console` and `py` are only
parsed, because they need something that a test lacks, such as a PACS, a cluster or a GPU.
"""

import ast
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.docs_workspace import populate_workspace
from support.documents import require_program
from support.manual import (
    PAGES,
    ROOT,
    find_pages_with_code,
    get_code_blocks,
    get_code_spans,
    get_option_values,
    get_prose,
    get_shell_commands,
    get_wetread_arguments,
    list_commands,
    list_options,
    parse_arguments,
    resolve_command_path,
)

import wetread
from scripts.reference import GENERATED_PAGES
from wetread.datasets import read_dataset
from wetread.imaging import read_manifest
from wetread.inference.model_directory import CHEST_MODEL_DIRECTORY
from wetread.language.reports.wording import load_wording
from wetread.recipes.recipe import list_builtin_recipes, load_recipe
from wetread.service import DicomOptions, Options, running

# A command with one of these words needs a cluster, a download, a PACS or a port. Its own tests run it.
PARSE_ONLY_WORDS = {"--ray", "fetch", "serve", "backfill"}
TINY_MODEL_SETTINGS = """
    encoder.pretrained=false encoder.size=56 encoder.width=8 encoder.heads=2 data.augmented_copies=0 epochs=1
    head.folds=2 writer.epochs=1 writer.width=16 writer.heads=2 writer.layers=1 writer.feed_forward=16
"""
MANUAL_PAGES = [page for page in PAGES if page != "CHANGELOG.md"]


@pytest.fixture(scope="module")
def workspace_template(tmp_path_factory, chest_pixels):
    directory = tmp_path_factory.mktemp("workspace")
    populate_workspace(directory, chest_pixels)
    return directory


@pytest.fixture
def docs_workspace(workspace_template, tmp_path, monkeypatch):
    """Change to a directory with the files that the examples name."""
    monkeypatch.chdir(shutil.copytree(workspace_template, tmp_path / "workspace"))
    Path("my-model").symlink_to(CHEST_MODEL_DIRECTORY)
    return Path.cwd()


def list_wetread_calls(page):
    commands = get_shell_commands(page) + get_shell_commands(page, "console")
    return [arguments for words in commands if (arguments := get_wetread_arguments(words)) is not None]


def list_runnable_calls(page):
    calls = (words[1:] for words in get_shell_commands(page) if Path(words[0]).name == "wetread")
    return [call for call in calls if resolve_command_path(call) and PARSE_ONLY_WORDS.isdisjoint(call)]


@pytest.mark.slow
@pytest.mark.parametrize("page", GENERATED_PAGES)
def test_generated_page_is_current(page):
    is_current = PAGES[page] == GENERATED_PAGES[page]()
    assert is_current, f"{page} is out of date; run: python -m scripts.reference"


@pytest.mark.parametrize("page", [page for page in PAGES if list_wetread_calls(page)])
def test_shell_examples_parse(page):
    for arguments in list_wetread_calls(page):
        parse_arguments(arguments)
        if arguments[0] == "train" and arguments[1] in list_builtin_recipes():
            load_recipe(arguments[1], get_option_values(arguments, "--set"))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if list_runnable_calls(page)])
def test_shell_examples_run(page, docs_workspace, run_command):
    for arguments in list_runnable_calls(page):
        output_paths = list(map(Path, get_option_values(arguments, "--out")))
        if arguments[0] == "train":  # too slow to run each one, so the shipped model replaces the result
            for path in output_paths:
                if not path.exists():
                    path.symlink_to(CHEST_MODEL_DIRECTORY)
            continue
        exit_code, stdout, stderr = run_command(*arguments)
        # The workspace's studies are copies of one image, which `data check` reports.
        expected_exit_code = 1 if arguments[:3] == ["data", "check", "iu-xray/"] else 0
        assert exit_code == expected_exit_code, (arguments, stderr)
        assert all(map(Path.exists, output_paths)) and (output_paths or stdout or stderr), arguments
        for directory in get_option_values(arguments, "--heatmaps"):
            assert list(Path(directory).glob("*.heatmap.png")), arguments


@pytest.mark.slow
def test_first_training_example_creates_usable_model(docs_workspace, run_command):
    Path("my-model").unlink()
    calls = list_runnable_calls("docs/guides/training.md")
    train_call = next(call for call in calls if call[0] == "train")
    exit_code, _, stderr = run_command(
        *train_call, *(f"--set={text}" for text in TINY_MODEL_SETTINGS.split())
    )
    assert exit_code == 0, stderr
    (model_directory,) = get_option_values(train_call, "--out")
    exit_code, stdout, stderr = run_command("report", "examples/chest.dcm", "--model", model_directory)
    assert exit_code == 0, stderr
    assert wetread.load(model_directory).identity.version in stdout


@pytest.mark.integration
def test_service_examples_run(docs_workspace):
    """The manual's default ports are replaced with those of a service that this test starts."""
    clients = {"curl": require_program("curl", "curl"), "storescu": require_program("storescu", "dcmtk")}
    commands = [words for page in PAGES for words in get_shell_commands(page) if words[0] in clients]
    assert {words[0] for words in commands} == set(clients)
    with running(Options(port=0, dicom=DicomOptions(port=0))) as service:
        address = urlsplit(service.url).netloc
        for client, *arguments in commands:
            if client == "curl":
                assert any("127.0.0.1:8000/" in word for word in arguments), arguments
                arguments = [word.replace("127.0.0.1:8000", address) for word in arguments]
                arguments += ["--fail", "--noproxy", "*"]
            else:
                arguments[arguments.index("127.0.0.1") + 1] = str(service.dicom_port)
            subprocess.run([clients[client], *arguments], check=True, capture_output=True, timeout=120)


@pytest.mark.slow
@pytest.mark.parametrize("page", find_pages_with_code("python"))
def test_python_examples_run(page, docs_workspace, capsys):
    namespace = {}
    for example in get_code_blocks(page, "python"):
        exec(example, namespace)
        stdout = capsys.readouterr().out
        assert bool(stdout) == ("print(" in example)
        if expected := re.search(re.escape(example) + r"```\n\n```text\n(.*?)```", PAGES[page], re.DOTALL):
            assert stdout == expected[1]


@pytest.mark.slow
@pytest.mark.parametrize("page", find_pages_with_code("py"))
def test_unrunnable_python_examples_import(page):
    for example in get_code_blocks(page, "py"):
        imports = [node for node in ast.parse(example).body if isinstance(node, ast.Import | ast.ImportFrom)]
        exec(ast.unparse(imports), {})


@pytest.mark.parametrize("page", find_pages_with_code("toml"))
def test_toml_examples_load(page, tmp_path):
    path = tmp_path / "example.toml"
    for example in get_code_blocks(page, "toml"):
        path.write_text(example)
        settings = tomllib.loads(example)
        if "extends" in settings:
            assert load_recipe(path) != load_recipe(settings["extends"])
        elif page == "docs/guides/drafts.md":
            assert load_wording(path) != load_wording()
        elif page == "docs/guides/labeler.md":
            for name in settings.keys() - {"ignore"}:
                assert wetread.Labeler(path).label(settings[name][0])[name].state == "present"


def list_study_tables():
    """Return the page and text of each CSV example that lists studies' images."""
    examples = ((page, example) for page in PAGES for example in get_code_blocks(page, "csv"))
    return [
        pytest.param(page, example, id=page)
        for page, example in examples
        if {"id", "path"} <= set(example.partition("\n")[0].split(","))
    ]


@pytest.mark.parametrize(("page", "example"), list_study_tables())
def test_table_examples_load(page, example, docs_workspace):
    path = docs_workspace / "example.csv"
    path.write_text(example)
    studies = read_manifest(path) if page == "docs/guides/images.md" else read_dataset(path).examples
    assert sum(len(study.images) for study in studies) == example.count("\n") - 1


@pytest.mark.slow
def test_readme_output_matches_example(run_command, example_path):
    """Numbers are ignored, because processors round differently."""

    def normalize(text):
        return re.sub(r"\d", "0", " ".join(text.split()))

    actual = normalize(run_command("report", example_path)[1])
    excerpts = get_code_blocks("README.md", "text")[0].split("...")
    assert "IMPRESSION" in "".join(excerpts)
    assert [excerpt for excerpt in map(normalize, excerpts) if excerpt not in actual] == []


@pytest.mark.parametrize("page", MANUAL_PAGES)
def test_inline_commands_exist(page):
    for words in (span.split()[1:] for span in get_code_spans(page) if span.startswith("wetread ")):
        path = resolve_command_path(words)
        assert path or words[0].startswith("--") or words[0] == "COMMAND", words
        known_flags = {flag for flags in list_options(list_commands()[path]) for flag in flags}
        assert {word for word in words if word.startswith("--")} <= known_flags | {"--help"}, words


def test_install_page_lists_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"^\| `([a-z]+)` \|", get_prose("docs/install.md"), re.MULTILINE)) == set(extras)


def test_architecture_page_lists_every_package():
    packages = {f"{path.parent.name}/" for path in (ROOT / "src/wetread").glob("*/__init__.py")}
    assert [package for package in packages if package not in PAGES["docs/architecture.md"]] == []


def test_readme_links_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken_links = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", get_prose(page)):
        target = Path(os.path.normpath(Path(page).parent / file) if file else page).as_posix()
        if not (ROOT / target).exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(f"{file}#{anchor}")
    assert broken_links == []


def list_anchors(page):
    titles = re.findall(r"^#+ (.*)", get_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES)
def test_table_rows_match_header(page):
    for table in re.findall(r"(?:^\|.*\n)+", get_prose(page), re.MULTILINE):
        rows = table.replace("\\|", "").splitlines()
        assert [row for row in rows if row.count("|") != rows[0].count("|")] == []


@pytest.mark.parametrize("page", MANUAL_PAGES)
def test_named_project_files_exist(page):
    paths = re.findall(r"(?<![\w/])(?:benchmarks|deploy|examples|scripts|tests)/[\w./-]*\w", PAGES[page])
    assert [path for path in paths if not (ROOT / path).exists()] == []
