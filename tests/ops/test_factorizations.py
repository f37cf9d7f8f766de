"""Factorisations whose signs are free, checked by multiplying the factors again."""

import numpy as np
import pytest

from tests.ops.cases import assert_same, case, run_case, sample

pytestmark = pytest.mark.one_loop

SHAPES = pytest.mark.parametrize("shape", [(2, 4, 3), (2, 5), (3, 0), (0, 2)], ids=str)
DTYPES = pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
FULL = pytest.mark.parametrize("full_matrices", [False, True])


async def factors(op, matrices, **attrs):
    tensors, values = await run_case(case(op, matrices, **attrs))
    for tensor, value in zip(tensors, values, strict=True):
        assert (tensor.shape, value.dtype) == (value.shape, matrices.dtype)
    return values


def assert_orthonormal(columns):
    products = columns.mT.conj() @ columns
    assert_same(products, np.zeros_like(products) + np.eye(columns.shape[-1], dtype=columns.dtype))


@SHAPES
@DTYPES
@FULL
async def test_qr_gives_orthonormal_columns_and_a_triangle(shape, dtype, full_matrices):
    matrices = sample(shape, dtype)
    q, r = await factors("Qr", matrices, full_matrices=full_matrices)
    assert_orthonormal(q)
    assert not np.tril(r, -1).any()
    assert_same(q @ r, matrices)


@SHAPES
@DTYPES
@FULL
async def test_svd_gives_orthonormal_vectors_and_falling_values(shape, dtype, full_matrices):
    matrices = sample(shape, dtype)
    s, u, v = await factors("Svd", matrices, full_matrices=full_matrices)
    assert_orthonormal(u)
    assert_orthonormal(v)
    assert (np.diff(s.real, append=0) <= 0).all()
    count = min(shape[-2:])
    assert_same((u[..., :count] * s[..., None, :]) @ v[..., :count].mT.conj(), matrices)
    assert_same((await factors("Svd", matrices, compute_uv=False))[0], s)


@DTYPES
async def test_eigenvectors_are_those_of_the_lower_triangle(dtype):
    halves = sample((2, 4, 4), dtype, -1, 1)
    matrices = halves + halves.mT.conj()
    e, v = await factors("SelfAdjointEigV2", np.tril(matrices))
    assert_orthonormal(v)
    assert (np.diff(e.real) >= 0).all()
    assert_same((v * e[..., None, :]) @ v.mT.conj(), matrices)
    assert_same((await factors("SelfAdjointEigV2", matrices, compute_v=False))[0], e)


@pytest.mark.parametrize("spoiler", [np.nan, np.inf])
async def test_a_matrix_that_is_not_finite_spoils_only_its_own_svd(spoiler):
    matrices = sample((2, 3, 3)).copy()
    matrices[0, 1, 1] = spoiler
    alone = await factors("Svd", matrices[1])
    for together, expected in zip(await factors("Svd", matrices), alone, strict=True):
        assert np.isnan(together[0]).all()
        assert_same(together[1], expected)


@pytest.mark.parametrize("op", ["Cholesky", "Lu", "Qr", "Svd", "SelfAdjointEigV2", "MatrixInverse"])
@pytest.mark.parametrize("shape", [(0, 2**28, 2**28), (2**56, 0, 0)], ids=str)
async def test_vast_sizes_of_an_empty_tensor_cost_nothing(op, shape):
    _, values = await run_case(case(op, np.empty(shape, "float32")))
    assert not any(value.size for value in values)
