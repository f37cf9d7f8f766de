from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

A, B = [[1, 2], [3, 4]], [[5, 6], [7, 8]]


def einsum(equation, *shapes, dtype="float32", expect=None):
    inputs = [sample(shape, dtype, -1, 2, seed) for seed, shape in enumerate(shapes)]
    return case("Einsum", inputs, equation=equation, expect=expect)


CASES = [
    case("Einsum", [A, B], equation="ij,jk->ik", expect=[[19, 22], [43, 50]]),
    case("Einsum", [A], equation="ii->", expect=5),
    case("Einsum", [[1, 2]], equation="i->ii", expect=[[1, 0], [0, 2]]),
    case("Einsum", [[0.0, 1], [inf, 1]], equation="i,i->", expect=nan),
    # The four products of Keras's attention.
    einsum("abc,cde->abde", (2, 3, 4), (4, 2, 5)),
    einsum("aecd,abcd->acbe", (2, 3, 2, 5), (2, 4, 2, 5)),
    einsum("acbe,aecd->abcd", (2, 2, 4, 3), (2, 3, 2, 5), dtype="bfloat16"),
    einsum("abcd,cde->abe", (2, 4, 2, 5), (2, 5, 3), dtype="float16"),
    einsum("...ij,...jk->...ik", (2, 1, 2, 3), (4, 3, 2), dtype="complex64"),
    einsum("i...j,jk->k...i", (2, 3, 4, 5), (5, 2), dtype="float64"),
    einsum("...i,i->", (3,), (3,)),
    einsum("iij,kjkl->jij", (2, 2, 3), (4, 3, 4, 2), dtype="int64"),
    einsum("ib,jb->bji", (2, 3), (4, 3)),
    einsum("aA->Aa", (2, 3), dtype="complex128"),
    einsum("i...->...", (2, 3, 4), dtype="int32"),
    einsum(",->", (), ()),
    einsum("->", ()),
    einsum("ij,jk->ki", (2, 0), (0, 3)),
    einsum("bij,bjk->bik", (0, 2, 3), (0, 3, 2)),
    *(
        einsum(equation, *shapes, expect=InvalidArgumentError)
        for equation, *shapes in (
            ("ij,jk->ik", (2, 1), (3, 2)),
            ("ij,jk", (2, 2), (2, 2)),
            ("ij,jk->ik", (2, 2)),
            ("i,i,i->", (2,), (2,), (2,)),
            ("ij->i", (2, 2, 2)),
            ("ii->i", (2, 3)),
            ("...i->i", (2, 2)),
            ("...,...->...", (2,), (3,)),
        )
    ),
]
