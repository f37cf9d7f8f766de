"""Environments outside the checkout, with nothing in them but what a user would install."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


def output_of(*command, folder):
    environment = {key: it for key, it in os.environ.items() if not key.startswith("PYTHON")}
    ended = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def uv(*arguments, folder):
    return output_of(sys.executable, "-m", "uv", *arguments, folder=folder)


class Installation:
    """Its folder has the environment, and a copy of the example's models."""

    def __init__(self, folder, *arguments):
        self.folder, self.environment = folder, folder / "environment"
        shutil.copytree(ROOT / "examples/digits", folder, dirs_exist_ok=True)
        uv("venv", "--python", sys.executable, self.environment, folder=folder)
        uv("pip", "install", "--python", self.environment, *arguments, folder=folder)

    def command(self, name, *arguments):
        return output_of(self.environment / "bin" / name, *arguments, folder=self.folder)

    def python(self, code):
        (self.folder / "program.py").write_text(code)
        return self.command("python", "-W", "error", "program.py").strip()


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """It is built from the source archive, so that a file missing from either is noticed."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT, folder=folder)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def core(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("core"), "--compile-bytecode", wheel)


@pytest.fixture
def install(tmp_path):
    return lambda *arguments: Installation(tmp_path, *arguments)
