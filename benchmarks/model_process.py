"""One runtime with one frozen model, in a process of its own. Prints its figures as JSON."""

import asyncio
import json
import re
import sys
from pathlib import Path
from time import perf_counter

CALLERS = 32
SECONDS = 6.0
TICK = 0.001


def open_model(runtime, export):
    """An `async` function that runs it. TensorFlow goes to threads, as servers must send it."""
    feeds = {export.feed: export.input}
    if runtime == "tensorflow":
        from benchmarks import peer

        theirs = peer.open_session(export.frozen, optimize=True)
        return lambda: asyncio.to_thread(theirs.run, export.fetch, feeds)
    import asyncgraph as ag

    ours = ag.Session(ag.load_graph(export.frozen), backend=runtime)
    return lambda: ours.run(export.fetch, feeds)


async def under_load(call):
    """Calls a second, and the 99th percentile of how late a ticker wakes meanwhile."""
    lags, calls, start = [], 0, perf_counter()

    async def keep_calling():
        nonlocal calls
        while perf_counter() < start + SECONDS:
            await call()
            calls += 1

    load = asyncio.gather(*(keep_calling() for _ in range(CALLERS)))
    while not load.done():
        before = perf_counter()
        await asyncio.sleep(TICK)
        lags.append(perf_counter() - before - TICK)
    await load
    return calls / (perf_counter() - start), sorted(lags)[int(0.99 * len(lags))]


def peak_memory():
    """`getrusage` would count that of the parent too."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


async def main(runtime, folder):
    start = perf_counter()  # before any import that takes long
    from benchmarks.keras_models import Export

    call = open_model(runtime, Export(Path(folder)))
    await call()
    first = perf_counter() - start
    for _ in range(5):
        await call()
    await asyncio.sleep(1)
    rate, lag = await under_load(call)
    print(json.dumps({"first": first, "memory": peak_memory(), "rate": rate, "lag": lag}))


asyncio.run(main(*sys.argv[1:]))
