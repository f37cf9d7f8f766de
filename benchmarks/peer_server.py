"""What one would write without asyncgraph, on uvicorn with httptools, uvloop and orjson.

`tensorflow` calls TensorFlow in a thread. `bare` only parses, multiplies and answers, with the
weights of an `.npz`, and checks nothing.
"""

import asyncio
import sys
from pathlib import Path

import numpy as np
import orjson
import uvicorn
from starlette.responses import Response
from starlette.routing import Route, Router


def tensorflow(path, feed, fetch):
    from benchmarks import peer

    session = peer.open_session(Path(path), optimize=True)

    async def predict(request):
        rows = np.array(orjson.loads(await request.body())["instances"], np.float32)
        result = await asyncio.to_thread(session.run, fetch, {feed: rows})
        body = orjson.dumps({"predictions": result}, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(body, media_type="application/json")

    return Router([Route("/v1/models/m:predict", predict, methods=["POST"])])


def bare(path):
    arrays = list(np.load(path).values())
    *hidden, (last_weights, last_bias) = zip(arrays[::2], arrays[1::2], strict=True)

    async def app(scope, receive, send):
        status, body = 404, b""
        if scope["method"] == "POST":
            x = np.array(orjson.loads((await receive())["body"])["instances"], np.float32)
            for weights, bias in hidden:
                x = np.maximum(x @ weights + bias, 0)
            x = x @ last_weights + last_bias
            x = np.exp(x - x.max(1, keepdims=True))
            x /= x.sum(1, keepdims=True)
            status, body = 200, orjson.dumps({"predictions": x}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app


if __name__ == "__main__":
    kind, *arguments, port = sys.argv[1:]
    uvicorn.run(
        {"tensorflow": tensorflow, "bare": bare}[kind](*arguments),
        host="127.0.0.1",
        port=int(port),
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
