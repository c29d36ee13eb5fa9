"""The example notebook's code cells run in order, and their last expressions can be displayed."""

import ast
import json

import pytest


@pytest.mark.slow
def test_example_notebook_runs_and_displays_results(example_path, monkeypatch):
    monkeypatch.chdir(example_path.parent)
    notebook = json.loads(example_path.with_name("quickstart.ipynb").read_text())
    namespace, displays = {}, []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(statements, []), cell["id"], "exec"), namespace)
            displays.append(eval(compile(ast.Expression(last.value), cell["id"], "eval"), namespace))
    reading, findings, heatmap, readings, shape = displays
    assert "<img" in reading._repr_html_() and heatmap._repr_png_()
    assert findings.loc["Lung Lesion", "state"] in ("present", "uncertain")
    assert readings["status"].tolist() == ["ok", "ok", "refused"]
    assert shape[0] == 3
