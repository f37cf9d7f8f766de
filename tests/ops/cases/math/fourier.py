import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample


def rows_for(rank):
    suffix = "" if rank == 1 else f"{rank}D"
    fft, ifft, rfft, irfft = (stem + suffix for stem in ("FFT", "IFFT", "RFFT", "IRFFT"))
    ones = [1] * (rank - 1)
    signal = np.float32([1, 2, 3, 4]).reshape(*ones, 4)
    spectrum = np.complex64([10, -2 + 2j, -2, -2 - 2j]).reshape(*ones, 4)
    shape = (2, 3, 4, 6)
    return [
        case(fft, signal.astype(np.complex64), expect=spectrum),
        case(ifft, spectrum, expect=signal.astype(np.complex64)),
        case(rfft, signal, [*ones, 4], expect=spectrum[..., :3]),
        case(irfft, spectrum[..., :3], [*ones, 4], expect=signal),
        *(case(op, sample(shape, "complex128")) for op in (fft, ifft)),
        *(case(op, sample((2, 2, 0), "complex64")) for op in (fft, ifft)),
        case(fft, sample(ones, "complex64"), expect=Invalid),
        case(rfft, sample(shape, "float64"), [2, 3, 5][-rank:], Tcomplex="complex128"),
        case(irfft, sample(shape, "complex128"), [3, 4, 10][-rank:], Treal="float64"),
        case(irfft, sample(shape, "complex64"), [2, 3, 7][-rank:]),
        case(rfft, sample((0, 2, 2, 4)), [2, 2, 4][-rank:]),
        case(rfft, signal, [*ones, 5], expect=Invalid),
        case(irfft, spectrum, [*ones, 8], expect=Invalid),
        case(rfft, signal, [*ones, 1, 4], expect=Invalid),
    ]


CASES = [
    *(row for rank in (1, 2, 3) for row in rows_for(rank)),
    case("RFFT", [1.0, np.nan], [2]),
    case("RFFT", [1.0, 2.0], [-1], expect=Invalid),
    case("IRFFT", np.complex64([3]), [1]),
]
