"""One way to run one model, in a process of its own. Prints its figures and output as JSON."""

import asyncio
import json
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.processes import peak_megabytes
from benchmarks.runtimes import opened

# Enough of both for plans to be specialised, which may take more memory.
LEAST_CALLS, LEAST_SECONDS = 5, 2.0


async def main(name, cache, way, callers):
    start = perf_counter()  # before any import that takes long
    from benchmarks.cases import CASES

    case = CASES[name]
    export = case.export(cache)
    async with opened([way], export, case.inputs(export), callers) as calls:
        await calls[way]()
        answered, count = perf_counter(), 0
        while count < LEAST_CALLS or perf_counter() < answered + LEAST_SECONDS:
            outputs = await asyncio.gather(*(calls[way]() for _ in range(callers)))
            count += 1
        figures = {"seconds": answered - start, "megabytes": peak_megabytes()}
    print(json.dumps({**figures, "output": outputs[0].tolist()}))


if __name__ == "__main__":
    name, cache, way, callers = sys.argv[1:]
    asyncio.run(main(name, Path(cache), way, int(callers)))
