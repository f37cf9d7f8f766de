"""Taking a measurement in a new process, and reading a process's memory."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXPORTER = ROOT / ".venv-exports/bin/python"


def in_new_process(module, *arguments):
    """Run a module of this package, and give the JSON of the last line that it prints."""
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{' '.join(command)} gave {ended.returncode}:\n{ended.stderr}")
    return json.loads(ended.stdout.splitlines()[-1])


def resident_megabytes(pid="self"):
    return _megabytes("VmRSS", pid)


def peak_megabytes(pid="self"):
    """`getrusage` would count that of the parent too."""
    return _megabytes("VmHWM", pid)


def _megabytes(field, pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6
