"""Load from `wrk`, which takes far less of a core than a client in Python."""

import asyncio
import json
import shutil
from typing import NamedTuple

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("body"):read("*a")
function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        "[%f, %f, %f, %d]",
        summary.requests / summary.duration * 1e6,
        latency:percentile(50) / 1e6,
        latency:percentile(99) / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout
    ))
end
"""


class Measured(NamedTuple):
    per_second: float
    median: float
    tail: float  # the 99th percentile


async def measure(url, body, connections, seconds, folder):
    """Each connection posts `body` again as soon as it has its answer. None may fail."""
    if not shutil.which("wrk"):
        raise SystemExit("this benchmark needs wrk: apt-get install wrk")
    (folder / "body").write_bytes(body)
    (folder / "post.lua").write_text(_SCRIPT)
    process = await asyncio.create_subprocess_exec(
        *("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", "post.lua", url),
        cwd=folder,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    *figures, failures = json.loads(output.splitlines()[-1])
    assert not failures, output.decode()
    return Measured(*figures)
