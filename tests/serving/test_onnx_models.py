import asyncio

import numpy as np
import pytest

from asyncgraph.backends.onnx import engine
from asyncgraph.serving import Batching
from asyncgraph.serving.versions.sources import default_name
from tests.support.onnx.files import WEIGHTS, dense, scaler, write
from tests.support.serving import endpoint_of, predict_request, serving, write_warm_up

pytestmark = pytest.mark.one_loop

ROW = {"instances": [[1, 0]]}


@pytest.fixture
def rows(monkeypatch):
    """Of each call of ONNX Runtime."""
    seen, run = [], engine.FileSession.run

    def noting(self, feeds, options=None):
        seen.append(len(feeds["x"]))
        return run(self, feeds, options)

    monkeypatch.setattr(engine.FileSession, "run", noting)
    return seen


async def test_it_is_warmed_up_and_served_in_both_protocols(tmp_path, rows):
    write(tmp_path / "7/ranker.onnx", scaler())
    write_warm_up(tmp_path / "7", predict_request(x=np.ones((5, 2), "float32")))
    async with serving(tmp_path) as client:
        assert rows[:2] == [5, 1]
        assert await client.post(ROW) == (200, {"predictions": [[2, 0]]})
        answer = await client.predict(predict_request(x=np.float32([[3, 4]])))
        assert answer["y"].tolist() == [[6, 8]]
        _, described = await client.get("m/versions/7/metadata")
        signatures = described["metadata"]["signature_def"]["signature_def"]
        assert signatures["serving_default"]["inputs"]["x"]["dtype"] == "DT_FLOAT"
        status, refusal = await client.post({"instances": [[1, 2, 3]]})
    assert status == 400
    assert "the input 'x' has shape [1, 3]" in refusal["error"]


async def test_a_version_takes_over_once_its_external_data_is_whole(tmp_path):
    async def answer():
        for _ in range(2):
            await client.service.models["m"].refresh()
        return (await client.post(ROW))[1]["predictions"]

    write(tmp_path / "1/model.onnx", scaler())
    async with serving(tmp_path, poll_seconds=3600) as client:
        write(tmp_path / "2/model.onnx", dense(location="data"))
        WEIGHTS[:1].tofile(tmp_path / "2/data")
        assert await answer() == [[2, 0]]
        WEIGHTS.tofile(tmp_path / "2/data")
        assert await answer() == WEIGHTS[:1].tolist()


@pytest.mark.parametrize(("vouched", "most"), [([], 1), (["m"], 4)])
async def test_requests_are_merged_only_if_it_is_vouched_for(tmp_path, rows, vouched, most):
    path = write(tmp_path / "ranker.onnx", scaler())
    async with serving(path, batching=Batching(assume_independent=vouched)) as client:
        endpoint = endpoint_of(client)
        await asyncio.gather(*(endpoint.predict({"x": np.float32([[n, n]])}) for n in range(4)))
    assert max(rows) == most


def test_a_file_keeps_its_own_name_unless_it_is_a_version(tmp_path):
    assert default_name(write(tmp_path / "a/ranker.onnx", scaler())) == "ranker"
    assert default_name(write(tmp_path / "b/1/model.onnx", scaler())) == "b"
    assert default_name(write(tmp_path / "b/1/other.onnx", scaler())) == "other"
