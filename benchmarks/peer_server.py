"""What one would write without asyncgraph: the same HTTP stack, and TensorFlow in a thread."""

import asyncio
import sys
from pathlib import Path

import numpy as np
import orjson
import uvicorn
from starlette.responses import Response
from starlette.routing import Route, Router

from benchmarks import peer

path, feed, fetch, port = sys.argv[1:]
session = peer.open_session(Path(path), optimize=True)


async def predict(request):
    rows = np.array(orjson.loads(await request.body())["instances"], np.float32)
    result = await asyncio.to_thread(session.run, fetch, {feed: rows})
    body = orjson.dumps({"predictions": result}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


uvicorn.run(
    Router([Route("/v1/models/m:predict", predict, methods=["POST"])]),
    host="127.0.0.1",
    port=int(port),
    loop="uvloop",
    ws="none",
    log_level="error",
    access_log=False,
    proxy_headers=False,
    server_header=False,
)
