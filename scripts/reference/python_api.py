"""Generate the reference of the Python API from signatures and docstrings."""

import ast
import inspect
import pprint
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

from scripts.reference.markdown import format_docstring, format_page, format_table

# The public names of each module. None stands for its `__all__`.
PUBLIC_NAMES: dict[str, tuple[str, ...] | None] = {
    "wetread": None,
    "wetread.errors": ("RefusedError", "MissingExtraError"),
    "wetread.observations": ("OTHER_FINDINGS", "SEVERITY"),
    "wetread.records": None,
    "wetread.imaging": None,
    "wetread.imaging.printed_text": ("printed_text",),
    "wetread.datasets": None,
    "wetread.tables": None,
    "wetread.metrics": None,
    "wetread.metrics.overlap": ("paper_precisions",),
    "wetread.metrics.learned": None,
    "wetread.formats.readings": ("as_text", "as_jsonl", "as_csv", "from_record"),
    "wetread.formats.figures": ("as_text", "as_jsonl", "as_csv", "from_record"),
    "wetread.formats.heatmaps": ("draw_annotations", "overlay", "heat_layer"),
    "wetread.formats.documents": ("write_document",),
    "wetread.formats.sr": ("structured_report",),
    "wetread.formats.fhir": ("diagnostic_report",),
    "wetread.formats.page": ("report_page",),
    "wetread.formats.imageclef": ("write_runs", "check_run"),
    "wetread.service": None,
    "wetread.cluster": None,
}
_INTRODUCTION = """\
These are the public names, with their signatures. [Using wetread from Python](../guides/python.md) has
examples. `import wetread` is fast, because each name imports its dependencies on first use."""
_MAX_LINE_LENGTH = 100


def render_python_page() -> str:
    """Return the page as Markdown."""
    index_rows, blocks = [], []
    for module_name, listed_names in PUBLIC_NAMES.items():
        module = import_module(module_name)
        names = listed_names or module.__all__
        index_rows.append(
            (f"[`{module_name}`](#{module_name.replace('.', '')})", ", ".join(map("`{}`".format, names)))
        )
        blocks += [f"## {module_name}", (inspect.getdoc(module) or "").partition("\n\n")[0]]
        for name in names:
            if module_name == "wetread" or not _is_exported_by_root(module, name):
                blocks += [f"### {name}", *_format_object(name, getattr(module, name))]
    index = format_table(("module", "names"), index_rows)
    return _format_code_blocks(format_page("Python API", [_INTRODUCTION, index, *blocks]))


def _format_code_blocks(page: str) -> str:
    """Run ruff's formatter on the code blocks of `page`, which `ruff format --check` also checks."""
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "python.md"]
    return subprocess.check_output(command, input=page, encoding="utf-8", cwd=Path(__file__).parents[2])


def _is_exported_by_root(module: Any, name: str) -> bool:
    root = import_module("wetread")
    return name in root.__all__ and getattr(root, name) is getattr(module, name)


def _format_object(name: str, value: Any) -> Iterator[str]:
    is_defined_here = getattr(value, "__module__", "").startswith("wetread")
    if is_defined_here and inspect.isclass(value):
        yield from _format_class(value)
    elif is_defined_here and inspect.isfunction(inspect.unwrap(value)):
        yield _format_code(_format_signature(name, _parse_definition(value)))
        yield format_docstring(inspect.getdoc(value) or "")
    elif isinstance(value, tuple | dict):
        yield _format_code(pprint.pformat(value, compact=True, sort_dicts=False))
    elif is_defined_here:
        yield f"A constant of the class `{type(value).__name__}`."
    else:
        yield _format_code(f"{name} = {_find_assigned_expression(name)}")


def _find_assigned_expression(name: str) -> str:
    """Return the source of a type alias, whose `repr` would vary with the versions of Python and NumPy."""
    for path in sorted(Path(inspect.getfile(import_module("wetread"))).parent.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if not re.search(rf"^{name}\b", source, re.MULTILINE):
            continue
        for node in ast.parse(source).body:
            match node:
                case ast.Assign([ast.Name(target)], expression) | ast.AnnAssign(
                    ast.Name(target), _, expression
                ):
                    if target == name and expression:
                        return ast.unparse(expression)
    raise LookupError(f"no module assigns {name}")


def _format_class(cls: type) -> Iterator[str]:
    fields: dict[str, str] = {}
    methods: dict[str, ast.FunctionDef] = {}
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("wetread"):
            continue
        for node in _parse_definition(base).body:
            match node:
                case ast.AnnAssign(ast.Name(name)):
                    fields[name] = _format_field(node)
                case ast.Assign([ast.Name(name)]) if issubclass(cls, Enum):
                    fields[name] = ast.unparse(node)
                case ast.FunctionDef(name):
                    methods[name] = node
    if "__init__" in methods:
        yield _format_code(
            "class " + _format_signature(cls.__name__, methods["__init__"]).removesuffix(" -> None")
        )
    else:
        lines = [f"    {text}" for name, text in fields.items() if not name.startswith("_")]
        yield _format_code(
            "\n".join([f"class {cls.__name__}:", *lines]) if lines else f"class {cls.__name__}"
        )
    yield format_docstring(inspect.cleandoc(cls.__doc__ or ""))
    for name, method in methods.items():
        if name.startswith("_"):
            continue
        docstring = inspect.getdoc(getattr(cls, name)) or ""
        if any("property" in ast.unparse(decorator) for decorator in method.decorator_list):
            yield f"`{cls.__name__}.{name}: {ast.unparse(method.returns or ast.Name('Any'))}`. {docstring}"
        else:
            yield _format_code(_format_signature(f"{cls.__name__}.{name}", method))
            yield format_docstring(docstring)


def _format_field(node: ast.AnnAssign) -> str:
    """Return a field's declaration, with a call of `field` replaced by its default."""
    match node.value:
        case ast.Call(ast.Name("field"), keywords=keywords):
            arguments = {keyword.arg: keyword.value for keyword in keywords}
            factory = arguments.get("default_factory")
            node.value = ast.Call(factory, [], []) if factory else arguments.get("default")
    return ast.unparse(node)


def _parse_definition(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _format_signature(name: str, function: ast.FunctionDef) -> str:
    parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args))
    parameters = re.sub(r"(?<=[\w\]])=", " = ", parameters)
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    signature = f"{name}({parameters}){result}"
    if len(signature) <= _MAX_LINE_LENGTH:
        return signature
    lines = re.split(r", (?=\*|\w+: )", parameters)
    return f"{name}(\n" + "".join(f"    {line},\n" for line in lines) + f"){result}"


def _format_code(code: str) -> str:
    return f"```pyi\n{code}\n```"
