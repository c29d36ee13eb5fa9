"""The declared dependencies match the imports, and the base install needs no extra and no network."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support.manual import ROOT

SOURCE_DIRECTORY = ROOT / "src" / "wetread"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

# The extra whose libraries each file may import. The first match applies; other files may use only the base.
EXTRA_BY_PATH_PREFIX = {
    "networks/encoders/torchxrayvision.py": "xrv",
    "networks/": "train",
    "training/": "train",
    "inference/backends/pytorch.py": "train",
    "inference/model_directory.py": "hub",
    "metrics/learned/radgraph.py": "radgraph",
    "metrics/learned/": "score",
    "evaluation/results.py": "notebook",
    "service/": "serve",
    "formats/sr.py": "sr",
    "formats/clinical/dicom_objects.py": "sr",
    "formats/clinical/presentation_state.py": "sr",
    "formats/clinical/secondary_capture.py": "sr",
    "cluster/": "cluster",
    "formats/tabular/": "notebook",
    "records/base.py": "notebook",
    "imaging/printed_text.py": "ocr",
}
TRANSITIVE_DEPENDENCIES = {"fastapi": "starlette", "pydantic": "pydantic-core", "ray": "pyarrow"}

# `wetread ARGUMENTS`, with only the base dependencies importable. Any network call exits with 9.
BASE_INSTALL_SCRIPT = """
import os, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
network = "socket.connect", "socket.get", "socket.send"
sys.addaudithook(lambda event, _: event.startswith(network) and os._exit(9))
from wetread.cli import main
main()
"""


def get_distribution_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def get_declared_distributions(extra=None):
    names = set(map(get_distribution_name, PROJECT["dependencies"]))
    for requirement in PROJECT["optional-dependencies"].get(extra, ()):
        nested_extras = re.fullmatch(r"wetread\[(.*)\]", requirement)
        if nested_extras:
            names = names.union(*map(get_declared_distributions, nested_extras[1].split(",")))
        else:
            names.add(get_distribution_name(requirement))
    return names | {TRANSITIVE_DEPENDENCIES[name] for name in names & set(TRANSITIVE_DEPENDENCIES)}


@pytest.fixture(scope="module")
def imports():
    """A (source file, imported library, distributions that provide it) tuple for each import."""
    distributions, results = packages_distributions(), []
    for path in SOURCE_DIRECTORY.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                library = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                if library not in {*sys.stdlib_module_names, "wetread"}:
                    providers = distributions.get(library, [library])  # an extra may not be installed
                    file = path.relative_to(SOURCE_DIRECTORY).as_posix()
                    results.append((file, library, set(map(get_distribution_name, providers))))
    return results


@pytest.fixture
def run_base_install(imports, tmp_path):
    blocked_modules = " ".join(
        {
            library
            for _, library, distributions in imports
            if distributions.isdisjoint(get_declared_distributions())
        }
    )

    def run_wetread(*arguments):
        command = [sys.executable, "-c", BASE_INSTALL_SCRIPT, blocked_modules, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run_wetread


@pytest.mark.slow
def test_imports_match_declared_extras(imports):
    undeclared = []
    for file, library, distributions in imports:
        extras = (extra for prefix, extra in EXTRA_BY_PATH_PREFIX.items() if file.startswith(prefix))
        if distributions.isdisjoint(get_declared_distributions(next(extras, None))):
            undeclared.append(f"{file} imports {library}")
    assert undeclared == []


@pytest.mark.slow
def test_base_dependencies_are_all_imported(imports):
    assert set(map(get_distribution_name, PROJECT["dependencies"])) <= set().union(
        *(distributions for _, _, distributions in imports)
    )


def test_dev_extra_includes_tested_extras():
    extras = set(PROJECT["optional-dependencies"]) - {
        "radgraph"
    }  # no test runs it, because it downloads a model
    assert all(get_declared_distributions(extra) <= get_declared_distributions("dev") for extra in extras)


@pytest.mark.parametrize(("name", "heading"), [("report", "IMPRESSION"), ("caption", "Caption:")])
@pytest.mark.slow
@pytest.mark.integration
def test_base_install_reads_without_network(run_base_install, example_path, name, heading):
    result = run_base_install(name, example_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert heading in result.stdout


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("serve", "serve --port 0"),
        ("train", "train chest data.csv --out model"),
        ("train", "report x.dcm --device cuda"),
        ("hub", "report x.dcm --model owner/name"),
        ("sr", "report x.dcm --format sr --out reports"),
        ("notebook", "report x.dcm --format parquet --out x.parquet"),
        ("ocr", "caption x.dcm --printed-text"),
    ],
)
@pytest.mark.slow
@pytest.mark.integration
def test_missing_extra_is_named_in_one_line(run_base_install, example_path, tmp_path, extra, arguments):
    (tmp_path / "x.dcm").write_bytes(example_path.read_bytes())
    result = run_base_install(*arguments.split())
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert f'pip install ".[{extra}]"' in result.stderr
