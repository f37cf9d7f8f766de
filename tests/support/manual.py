"""The manual's pages, and a way to run their samples as a reader in a clone would."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys

from tests.support.paths import ROOT

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

_PATIENCE = 240  # seconds


def samples(page, language):
    blocks = FENCED.findall(PAGES[page].read_text("utf-8"))
    return "\n\n".join(code for its_language, code in blocks if its_language == language)


def needs_tensorflow(page):
    return bool(re.search(r"^import (keras|tensorflow)", samples(page, "python"), re.MULTILINE))


def check_python(page, folder):
    """A page's samples are one program, and a comment after `print` says what that prints."""
    code = samples(page, "python")
    (folder / "samples.py").write_text(code, "utf-8")
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised
    assert run_in_shell("python samples.py", folder).splitlines() == promised


def run_in_shell(script, folder, **variables):
    """Gives its output. Every command must succeed, and any that it leaves running is killed."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "bin").mkdir()
    for name, module in {"python": "", "asyncgraph": "-m asyncgraph", "dask": "-m dask"}.items():
        command = folder / "bin" / name
        command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {module} "$@"\n')
        command.chmod(0o755)
    paths = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    environment = {**os.environ, **paths, "PYTHONUTF8": "1", "no_proxy": "*", **variables}
    output, complaints = folder / "stdout", folder / "stderr"
    with output.open("w") as stdout, complaints.open("w") as stderr:
        shell = subprocess.Popen(
            ["sh", "-ec", script],
            cwd=folder,
            env=environment,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        assert shell.wait(_PATIENCE) == 0, complaints.read_text("utf-8")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
    return output.read_text("utf-8")
