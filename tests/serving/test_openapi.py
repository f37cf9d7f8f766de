"""The OpenAPI document."""

import jsonschema
import pytest
from fastapi.openapi.models import OpenAPI

from asyncgraph.serving import ModelPath
from tests.support.paths import ROOT
from tests.support.serving import from_examples, serving, write_version

pytestmark = pytest.mark.one_loop


def fits(value, described):
    schema = described["content"]["application/json"]["schema"]
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema).is_valid(value)


async def test_its_schemas_take_real_requests_and_answers_and_no_wrong_ones(tmp_path):
    words = ModelPath(ROOT / "examples/words/model", watch="while/word")
    models = {"m": write_version(tmp_path, 2), "é {x}": from_examples(), "words": words}
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [1]}
    async with serving(models, token="t") as client:
        client.http.headers["authorization"] = "Bearer t"
        document = (await client.http.get("/openapi.json")).json()
        paths = OpenAPI.model_validate(document).paths
        assert [path for path in paths if path.endswith((":stream", ":regress"))] == [
            "/v1/models/%C3%A9%20%7Bx%7D:regress",
            "/v1/models/words:stream",
        ]
        for path, request, is_good in [
            ("/v1/models/m:predict", {"instances": [[1], [2]]}, True),
            ("/v1/models/m:predict", {"inputs": {"x": [[1]]}}, True),
            ("/v1/models/m:predict", {"inputs": [["a"]]}, False),
            ("/v1/models/m:predict", {"inputs": [[1]], "signature_name": "absent"}, False),
            ("/v1/models/words:predict", {"inputs": {"prompt": "each", "length": 2}}, True),
            ("/v1/models/words:predict", {"inputs": {"prompt": "each"}}, False),
            ("/v1/models/%C3%A9%20%7Bx%7D:regress", {"examples": [{"x": 1.0}]}, True),
            ("/v2/models/m/infer", {"inputs": [tensor]}, True),
            ("/v2/models/m/infer", {"inputs": [{**tensor, "datatype": "FP64"}]}, False),
        ]:
            route = document["paths"][path]["post"]
            answer = await client.http.post(path, json=request)
            assert (fits(request, route["requestBody"]), answer.is_success) == (is_good, is_good)
            assert fits(answer.json(), route["responses"]["200" if is_good else "default"])
        for path in (path for path, route in document["paths"].items() if "get" in route):
            assert (await client.http.get(path)).is_success
    assert document["security"] == [{"token": []}]
