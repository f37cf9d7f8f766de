"""Clients that send or read slowly, or not at all, cost only themselves."""

import asyncio
import contextlib
import socket

import grpc
import numpy as np
import pytest

from asyncgraph import ops
from asyncgraph.serving import buffered_bytes, server
from asyncgraph.serving.http import connections, shedding
from asyncgraph.serving.rest import asgi
from tests.support.probes import until
from tests.support.serving import (
    POST,
    half_plus_two,
    model_of,
    predict_request,
    serving,
    write_certificate,
)

WHOLE = POST + b'content-length: 12\r\n\r\n{"inputs":2}'


async def rest_of(reader):
    """All that the server sends before it closes the connection."""
    with contextlib.suppress(ConnectionError):
        return await reader.read()
    return b""


@contextlib.asynccontextmanager
async def connected(client, *messages):
    """A reader for each message, which is sent on a connection of its own."""
    ends = [await client.send_raw(each) for each in messages]
    try:
        yield [reader for reader, _ in ends]
    finally:
        for _, writer in ends:
            writer.transport.abort()


@pytest.fixture(params=["plain", "tls"])
def maybe_tls(request, tmp_path):
    if request.param == "plain":
        return {}
    write_certificate(tmp_path / "c")
    return {"certificate": tmp_path / "c"}


async def test_a_client_that_sends_no_whole_head_is_dropped(monkeypatch, maybe_tls):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.05)
    async with (
        serving(half_plus_two(), server=maybe_tls) as client,
        connected(client, b"", POST) as readers,
    ):
        assert not any([b"HTTP" in await rest_of(each) for each in readers])


async def test_a_head_that_trickles_in_gets_no_more_time(monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.05)
    async with serving(half_plus_two()) as client:
        reader, writer = await client.send_raw(WHOLE)
        await reader.readuntil(b"}")
        writer.write(POST + b"name: ")
        closing = asyncio.create_task(rest_of(reader))
        while not (await asyncio.wait([closing], timeout=0.01))[0]:
            writer.write(b"a")
        writer.transport.abort()
    assert not closing.result()


async def test_a_connection_is_kept_alive_for_as_long_as_is_asked(monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.2)
    async with serving(half_plus_two()) as client:
        kept, writer = await client.send_raw(WHOLE)
        await kept.readuntil(b"}")
        async with connected(client, b"") as (silent,):
            await rest_of(silent)
        writer.write(WHOLE)
        assert b"200 OK" in await kept.readuntil(b"}")
        writer.close()
    brief = {"keep_alive_seconds": 0.05}
    async with (
        serving(half_plus_two(), server=brief) as client,
        connected(client, WHOLE) as (once,),
    ):
        assert (await rest_of(once)).endswith(b'{"outputs":3.0}')


@pytest.mark.parametrize("start", [b"", POST, WHOLE[:-1]], ids=["silent", "head", "upload"])
async def test_at_the_limit_the_longest_silent_connection_makes_room(start):
    async with (
        serving(half_plus_two(), max_pending=1, server={"max_connections": 4}) as client,
        connected(client, *[start] * 10) as readers,
    ):
        assert await client.post({"inputs": 2}) == (200, {"outputs": 3})
        for reader in readers[:5]:
            assert not await rest_of(reader)


async def test_silent_connections_count_before_their_tls_handshake(tmp_path):
    _, trusting = write_certificate(tmp_path / "pem")
    options = {"max_connections": 2, "certificate": tmp_path / "pem"}
    async with (
        serving(half_plus_two(), server=options) as client,
        connected(client, b"", b"") as silent,
    ):
        port = client.server.rest_port
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=trusting)
        writer.write(WHOLE)
        assert b"200 OK" in await reader.readuntil(b"}")
        writer.transport.abort()
        assert not await rest_of(silent[0])


async def test_while_the_loop_is_overloaded_new_connections_are_refused_but_for_health(monkeypatch):
    async with serving(half_plus_two()) as client:
        assert (await client.post({"inputs": 2}))[0] == 200
        monkeypatch.setattr(shedding.LoopDelay, "is_overloaded", True)
        health = b"GET /healthz HTTP/1.1\r\nhost: h\r\n\r\n"
        async with connected(client, WHOLE, health) as (refused, probe):
            answer = await rest_of(refused)
            assert (answer[9:12], b"retry-after: 1" in answer) == (b"429", True)
            assert b"200 OK" in await probe.readline()
        assert (await client.post({"inputs": 2}))[0] == 200  # on the connection that it had
        assert client.metric("refused_connections_total") == 1


async def test_an_offer_to_upgrade_is_declined_wherever_its_packets_end(caplog):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    request = WHOLE.replace(POST, POST + offer)
    async with serving(half_plus_two()) as client:
        reader, writer = await client.send_raw(b"")
        for cut in range(1, len(request), 7):
            writer.write(request[:cut])
            await client.http.get("/healthz")  # by when the server has read that
            writer.write(request[cut:])
            assert (await reader.readuntil(b"}")).endswith(b'{"outputs":3.0}')
        writer.close()
    assert not caplog.records


def many_zeros():
    return model_of(lambda x: ops.fill(ops.reshape(x, [1]), 0.0), x="int32")


@contextlib.asynccontextmanager
async def unread_answer(client):
    """One of 8 MB, which is more than the system buffers."""
    with socket.socket() as end:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        end.connect(("127.0.0.1", client.server.rest_port))
        end.sendall(POST + b'content-length: 18\r\n\r\n{"inputs":2000000}')
        await until(lambda: client.service.buffered.transfers)
        yield


async def test_an_unread_answer_is_dropped_after_the_timeout():
    async with serving(many_zeros(), timeout=1) as client, unread_answer(client):
        assert client.metric("buffered_bytes") > 8_000_000
        await until(lambda: not client.metric("buffered_bytes"))


async def test_an_unread_answer_makes_room_for_another_once_it_has_stalled(monkeypatch):
    monkeypatch.setattr(buffered_bytes, "_STEP_SECONDS", 1000)
    async with serving(many_zeros(), max_buffered_bytes=9_000_000) as client, unread_answer(client):
        assert (await client.post({"inputs": 300_000}))[0] == 429
        assert (await client.post({"inputs": 10_000}))[0] == 200
        monkeypatch.setattr(buffered_bytes, "_STEP_SECONDS", 0)
        assert await client.post({"inputs": 300_000}) == (200, {"outputs": [0] * 300_000})
        await until(lambda: not client.metric("buffered_bytes"))


async def test_the_drain_waits_for_an_answer_that_is_being_read(monkeypatch):
    monkeypatch.setattr(server, "_CLOSING_SECONDS", 0.2)
    async with serving(many_zeros()) as client:
        reader, writer = await client.send_raw(
            POST + b'content-length: 18\r\n\r\n{"inputs":4000000}'
        )
        await reader.readuntil(b"\r\n\r\n")
        stopping = asyncio.create_task(client.server.__aexit__())
        assert not (await asyncio.wait([stopping], timeout=0.5))[0]
        assert (await reader.read()).endswith(b"0.0]}")
        writer.close()
        await stopping


async def test_a_large_answer_to_head_has_no_body(monkeypatch):
    monkeypatch.setattr(asgi, "UNCOUNTED_BYTES", 10)
    monkeypatch.setattr(asgi, "_PART_BYTES", 100)
    head = b"HEAD /metrics HTTP/1.1\r\nhost: h\r\n\r\n"
    async with serving(half_plus_two()) as client, connected(client, head + WHOLE) as (reader,):
        await reader.readuntil(b"\r\n\r\n")
        assert (await reader.readline()).startswith(b"HTTP/1.1 200")


async def test_a_stalled_upload_makes_room_for_another(monkeypatch):
    monkeypatch.setattr(buffered_bytes, "_STEP_SECONDS", 1000)
    stalling = POST + b"content-length: 200000\r\n\r\n" + b" " * 190_000
    body = {"inputs": np.zeros(5000).tolist()}
    async with (
        serving(half_plus_two(), max_buffered_bytes=200_000) as client,
        connected(client, stalling) as (stalled,),
    ):
        await until(lambda: client.metric("buffered_bytes") == 190_000)
        status, answer = await client.post(body)
        assert (status, "max_buffered_bytes" in answer["error"]) == (429, True)
        monkeypatch.setattr(buffered_bytes, "_STEP_SECONDS", 0)
        assert (await client.post(body))[0] == 200
        assert (await stalled.readline()).startswith(b"HTTP/1.1 429")
        await until(lambda: not client.metric("buffered_bytes"))


async def test_a_grpc_request_does_not_take_the_room_of_its_own_answer():
    x = np.zeros(40_000, np.float32)
    async with serving(half_plus_two(), max_buffered_bytes=200_000) as client:
        (y,) = (await client.predict(predict_request(x=x))).values()
        np.testing.assert_array_equal(y, x + 2)
        await until(lambda: not client.metric("buffered_bytes"))


async def test_a_grpc_request_that_never_comes_is_timed_out():
    async with serving(half_plus_two(), timeout=0.05) as client:
        call = client.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")()
        assert await call.code() == grpc.StatusCode.DEADLINE_EXCEEDED


async def test_malformed_http_gets_400_and_no_traceback(caplog):
    async with (
        serving(half_plus_two()) as client,
        connected(client, POST + b"\x00\r\n\r\n") as (reader,),
    ):
        assert b" 400 " in await reader.readline()
    assert not caplog.records


async def test_small_answers_that_are_never_read_do_not_pile_up():
    model = model_of(lambda x: ops.fill([3900], x), x="float32")  # Its answer is under 16 kB.
    count = 3000
    async with serving({"m": model, "other": model}) as client:
        _, writer = await client.send_raw(
            (POST + b'content-length: 12\r\n\r\n{"inputs":1}') * count
        )
        answered = None
        while answered != (answered := client.metric("requests_total", model="m")):
            for _ in range(5):  # until it has stood still for these
                await client.post({"inputs": 1}, "other:predict")
        assert 0 < answered < count
        writer.transport.abort()
