"""Readings flow through two bounded queues, so a slow consumer holds the producer back.

producer -> raw queue -> calibrate (async, 3 at once) -> clean queue -> batches of 4 -> consumer
"""

import asyncio

import asyncgraph as ag

CAPACITY = 4
WORKERS = 3
BATCH = 4


async def calibrate(reading):
    await asyncio.sleep(0.001)  # as a call to another service would
    return reading / 10


async def batch_sums(readings, consume):
    """Give `consume` the sum of each batch of calibrated readings, taking them only as needed."""
    with ag.Graph() as graph:
        raw = ag.ops.fifo_queue("float32", [], capacity=CAPACITY, name="raw")
        clean = ag.ops.fifo_queue("float32", [], capacity=CAPACITY, name="clean")
        calibrated = ag.ops.call(calibrate, ag.ops.dequeue(raw), dtype="float32", shape=[])
        # When `raw` is closed and empty the workers end, and the last one closes `clean`.
        stage = ag.QueueRunner(
            [ag.ops.enqueue(clean, calibrated)] * WORKERS, ag.ops.queue_close(clean)
        )
        total = ag.ops.reduce_sum(ag.ops.dequeue_up_to(clean, BATCH), 0)

    async def produce(queue):
        for reading in readings:
            await queue.put(reading)
        queue.close()

    async with ag.Session(graph) as session, session.queue_runners([stage]):
        producer = asyncio.create_task(produce(await session.queue(raw)))
        async for value in session.stream(total, timeout=5):
            consume(value)
        await producer


async def main():
    await batch_sums(range(30), lambda total: print(f"{total:.1f}"))


if __name__ == "__main__":
    asyncio.run(main())
