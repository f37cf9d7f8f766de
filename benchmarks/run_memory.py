"""Short requests that make an attention model take much memory, at a server with default flags."""

import asyncio
import json
import statistics
from collections import Counter

from benchmarks import load
from benchmarks.exports import exported
from benchmarks.servers import PREDICT, started
from benchmarks.tables import duration, header, row, verdict

CONTAINER_BYTES = 1 << 30
TOKENS = 512  # in a row; the most that the model takes
# How many requests are sent at once, the rows of each, and the status that they should all get.
BURSTS = [(1, 8, 200), (1, 100, 413), (32, 100, 413), (32, 1, 200), (6, 8, 200)]


async def run_memory(cache):
    model = exported("minilm", cache).saved_model
    command = "benchmarks.small_container", CONTAINER_BYTES, "serve", model
    header(
        f"MiniLM in {CONTAINER_BYTES / 1e6:,.0f} MB",
        *("Each body", "Statuses", "Slowest", "A short request meanwhile", "Peak", "Goal"),
    )
    are_met = []
    for count, rows, status in BURSTS:
        async with started(*command, "--model_name=m", "--port=0", "--rest_api_port") as server:
            request = _request(rows, TOKENS)
            burst = asyncio.gather(*(_ask(server.port, request) for _ in range(count)))
            others = await load.closed_loop(server.port, _request(1, 12), 1, burst.done)
            answers, peak = await burst, server.peak_megabytes()
        statuses = Counter(each.status for each in answers)
        is_right = statuses.keys() == {status} and all(each.status == 200 for each in others)
        are_met.append(is_right and peak < CONTAINER_BYTES / 1e6)
        row(
            f"{count} of {rows} x {TOKENS} tokens",
            f"{len(request) / 1e3:.0f} kB",
            ", ".join(f"{number} x {code}" for code, number in sorted(statuses.items())),
            duration(max(each.seconds for each in answers)),
            duration(statistics.median(each.seconds for each in others)),
            f"{peak:,.0f} MB",
            verdict(f"all {status}, within the limit", are_met[-1]),
        )
    return all(are_met)


def _request(rows, tokens):
    ones = [[1] * tokens] * rows
    body = json.dumps({"inputs": {"input_ids": ones, "attention_mask": ones}}, separators=",:")
    return load.request_for(PREDICT, body.encode())


async def _ask(port, request):
    connection = await load.connect(port)
    try:
        return await connection.ask(request)
    finally:
        connection.transport.close()
