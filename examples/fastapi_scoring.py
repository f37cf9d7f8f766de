"""A handler that awaits two lookups at once, scores them, and stops if its client goes away.

pip install fastapi uvicorn
uvicorn examples.fastapi_scoring:app
curl 'http://127.0.0.1:8000/score?user=1&item=2'
"""

import asyncio
import contextlib
from typing import Annotated

import anyio
import numpy as np
from fastapi import FastAPI, Query, Request
from fastapi.responses import JSONResponse

import asyncgraph as ag

DEADLINE = 2.0  # seconds, for the lookups and the model together

Id = Annotated[int, Query(ge=0, lt=2**63)]


async def lookup(table, key):
    """Stands in for a feature store: a short wait, and a vector that depends on the key."""
    await asyncio.sleep(0.01)
    return np.random.default_rng([*table, key]).normal(size=8)


def create_app(lookup=lookup):
    with ag.Graph() as graph:
        user = ag.ops.placeholder("int64", [], name="user")
        item = ag.ops.placeholder("int64", [], name="item")
        taste = ag.ops.call(lookup, "users", user, dtype="float32", shape=[8], limit=100)
        traits = ag.ops.call(lookup, "items", item, dtype="float32", shape=[8], limit=100)
        score = ag.ops.sigmoid(ag.ops.reduce_sum(taste * traits, 0))

    @contextlib.asynccontextmanager
    async def lifespan(app):
        async with ag.Session(graph) as session:
            yield {"session": session}

    app = FastAPI(lifespan=lifespan)

    @app.get("/score")
    async def get_score(request: Request, user: Id, item: Id):
        feeds = {"user": user, "item": item}
        async with cancelled_on_disconnect(request):
            try:
                result = await request.state.session.run(score, feeds, timeout=DEADLINE)
            except ag.errors.DeadlineExceededError as error:
                return JSONResponse({"error": str(error)}, status_code=504)
            return {"score": float(result)}

    return app


@contextlib.asynccontextmanager
async def cancelled_on_disconnect(request):
    """FastAPI does not stop a handler whose client has left, so watch for that beside it."""

    async def watch():
        while (await request.receive())["type"] != "http.disconnect":
            pass
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        yield
        group.cancel_scope.cancel()  # The handler is done, so the watching is too.


app = create_app()
