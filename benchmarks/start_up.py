"""A new process's first answer from a small SavedModel, beside the import of TensorFlow."""

import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.tables import duration, header, row, verdict

ROUNDS = 5
LEAST_SPEED, MOST_MEGABYTES = 5, 80
MODEL = Path(__file__).resolve().parents[1] / "examples/digits/versions/1"

# `getrusage` would count the parent's memory too.
REPORT = r"""
import re
print(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1], flush=True)
"""
THEIRS = "import tensorflow"
OURS = f"""
import asyncio, asyncgraph as ag

async def main():
    model = await ag.SavedModel({str(MODEL)!r}).load()
    await model.run({{"images": [[[0] * 8] * 8]}})

asyncio.run(main())
"""


def measure(code):
    """The seconds from the start of Python to the end of `code`, and the peak megabytes."""
    start = perf_counter()
    command = [sys.executable, "-c", code + REPORT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        kibibytes = int(process.stdout.readline())
        return perf_counter() - start, kibibytes * 1024 / 1e6


async def start_up():
    rounds = [(*measure(THEIRS), *measure(OURS)) for _ in range(1 + ROUNDS)][1:]  # warm caches
    their_time, their_size, our_time, our_size = map(statistics.median, zip(*rounds, strict=True))
    speed = statistics.median(theirs / ours for theirs, _, ours, _ in rounds)
    is_met = speed >= LEAST_SPEED and our_size <= MOST_MEGABYTES
    goal = verdict(f"{LEAST_SPEED}x, in {MOST_MEGABYTES} MB", is_met)
    header("A new process, until", "Time", "Peak memory", "Speed", "Goal")
    row("`import tensorflow` ends", duration(their_time), f"{their_size:.0f} MB", "", "")
    row("our first answer", duration(our_time), f"{our_size:.0f} MB", f"{speed:.1f}x", goal)
    return is_met
