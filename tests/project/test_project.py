"""The demo, the generated files, the package's structure, and what importing costs."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys

import asyncgraph as ag
from asyncgraph.session.session import SessionOptions
from scripts.generate import generated_files
from tests.support.paths import ROOT


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True, timeout=120)


def test_the_demo_reads_its_digits_through_generated_code():
    output = python("examples/digits/demo.py")
    assert "def piece_0(" in output
    assert re.findall(r"(\d) \(\d+%\)", output) == ["0", "2", "4", "7"]


def test_generated_files_are_current():
    for path, text in generated_files().items():
        assert path.read_text("utf-8") == text, "run `make generate`"


def test_every_package_says_what_it_holds():
    for folder in {path.parent for path in ROOT.glob("asyncgraph/**/*.py")}:
        docstring = ast.get_docstring(ast.parse((folder / "__init__.py").read_text("utf-8"))) or ""
        assert len(docstring.split()) >= 5, folder
        assert "TODO" not in docstring, folder


def imports_by_module():
    """The package's modules that each one imports, even in a function or only for its types."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("asyncgraph/**/*.py")
    }
    imports = {}
    for module, path in paths.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                imported.update(name if name in paths else node.module for name in names)
        imports[module] = imported & paths.keys()
    return imports


def test_no_modules_import_each_other_in_a_circle():
    imports = imports_by_module()
    # The one exception: a graph returns tensors, whose operators add nodes to it.
    imports["asyncgraph.graph.tensor"] -= {"asyncgraph.graph.graph", "asyncgraph.graph.builder"}
    graphlib.TopologicalSorter(imports).prepare()  # Its error lists a circle.


def test_importing_loads_no_heavy_library():
    modules = python("-c", "import sys, asyncgraph; print(*sys.modules)").split()
    heavy = {
        "distributed",
        "grpc",
        "ml_dtypes",
        "onnxruntime",
        "rich",
        "starlette",
        "tensorflow",
        "typer",
        "uvloop",
    }
    assert not heavy & set(modules)


def test_the_options_that_are_passed_on_are_those_of_a_session():
    parameters = inspect.signature(ag.Session).parameters.values()
    keywords = {it.name: it.annotation for it in parameters if it.kind is it.KEYWORD_ONLY}
    assert SessionOptions.__annotations__ == keywords
