"""The demo, the generated files, the package's structure, and what importing costs."""

import ast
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
