"""One scenario of the memory suite. Prints the megabytes before it, at its peak and after it."""

import asyncio
import gc
import json
import sys
from pathlib import Path

import numpy as np

import asyncgraph as ag
from benchmarks.cases import FLOAT32_TOLERANCE, check_close
from benchmarks.exports import Export
from benchmarks.processes import peak_megabytes, resident_megabytes

LARGE_RUN_ROWS = 256_000
RELOADS = 20
RUNS = 5
PAUSE = 0.5  # for plans to be specialised, and threads to let go of their last job


async def load_and_run(export):
    before = resident_megabytes()
    return before, await _load_and_measure(export)


async def large_run(export):
    async with ag.SavedModel(export.saved_model) as model:
        before = await _warm_up_and_measure(model, export)
        await _run(model, export, LARGE_RUN_ROWS // len(export.output))
        return before, await _settled_megabytes()


async def reload(export):
    """Each figure is taken with the model loaded. The worst of the last few counts."""
    first, *later = [await _load_and_measure(export) for _ in range(1 + RELOADS)]
    return first, max(later[-5:])


async def _load_and_measure(export):
    async with ag.SavedModel(export.saved_model) as model:
        return await _warm_up_and_measure(model, export)


async def _warm_up_and_measure(model, export):
    for _ in range(RUNS):
        await _run(model, export)
    await asyncio.sleep(PAUSE)
    await _run(model, export)  # A specialised plan may take its memory only when it first runs.
    return await _settled_megabytes()


async def _run(model, export, copies=1):
    """Run a batch of that many copies of the export's own, and check the last one's result."""
    (output,) = (await model.run({"x": np.tile(export.inputs["x"], (copies, 1))})).values()
    check_close(output[-len(export.output) :], export.output, FLOAT32_TOLERANCE)


async def _settled_megabytes():
    await asyncio.sleep(PAUSE)
    gc.collect()
    return resident_megabytes()


if __name__ == "__main__":
    scenarios = {each.__name__: each for each in (load_and_run, large_run, reload)}
    scenario, folder = sys.argv[1:]
    before, after = asyncio.run(scenarios[scenario](Export(Path(folder))))
    print(json.dumps([before, peak_megabytes(), after]))
