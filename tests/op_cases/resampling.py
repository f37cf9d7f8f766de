from math import inf, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError, OutOfRangeError
from tests.op_cases import case, sample
from tests.op_cases.convolution import line

SCALE, CROP = "ScaleAndTranslate", "CropAndResize"
V2, V3 = "ImageProjectiveTransformV2", "ImageProjectiveTransformV3"
KERNELS = (
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
)

IMAGES = sample((2, 11, 6, 3))
BOXES = sample((6, 4), low=-0.2, high=1.2)
WHICH = [0, 1, 1, 0, 1, 0]
SHIFT = [[1.0, 0, 1, 0, 1, 0, 0, 0]]
WARPS = [[1.7, 0.6, -19.3, -0.8, 2.1, 4.2, 0.01, 0.02], [2.5, 0, -3.5, 0.5, -4, 7, 0, 0]]

CASES = [
    case("ResizeBilinear", line(0, 4), [1, 4], expect=line(0, 2, 4, 4)),
    case("ResizeBilinear", line(0, 4), [1, 4], half_pixel_centers=True, expect=line(0, 1, 3, 4)),
    case(
        "ResizeNearestNeighbor",
        line(1, 2, 3),
        [1, 5],
        align_corners=True,
        expect=line(1, 2, 2, 3, 3),
    ),
    case("ResizeBicubic", line(0, 32), [1, 4], expect=line(0, 16, 32, 35)),
    case("ResizeArea", line(3, 6, 9), [1, 2], expect=line(4, 8)),
    case("ResizeArea", line(3), [1, 2], align_corners=True, expect=line(3, 3)),
    *(
        row
        for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
        for row in [
            case(op, IMAGES, [4, 13]),
            case(op, IMAGES, [21, 1], align_corners=True),
            *(
                case(op, IMAGES, size, half_pixel_centers=True)
                for size in ([4, 13], [23, 4])
                if op != "ResizeArea"
            ),
            *(
                case(op, sample((1, 3, 5, 2), t, 0, 9), [7, 3])
                for t in ("uint8", "float16", "float64")
            ),
            case(op, line(1, 2, 3, nan, 5, 6, 7, 8, 9), [1, 5]),
            case(op, sample((0, 2, 2, 1)), [3, 3]),
            case(op, IMAGES, [0, 2], expect=InvalidArgumentError),
            case(op, sample((1, 0, 2, 1)), [2, 2], expect=InvalidArgumentError),
        ]
    ),
    case(
        "ResizeBilinear",
        IMAGES,
        [2, 2],
        align_corners=True,
        half_pixel_centers=True,
        expect=InvalidArgumentError,
    ),
    case(
        SCALE, line(1, 3, 5, 7), [1, 3], [1, 0.5], [0, 1.0], kernel_type="box", expect=line(0, 2, 6)
    ),
    *(case(SCALE, IMAGES, [4, 13], [4 / 11, 13 / 6], [0.0, 0], kernel_type=k) for k in KERNELS),
    case(SCALE, IMAGES, [7, 7], [0.4, 1.3], [1.2, -2.1], antialias=False),
    case(SCALE, sample((1, 9, 9, 1), "uint8", 0, 9), [2, 1], [2 / 9, 1 / 9], [0.0, 0]),
    case(SCALE, IMAGES, [2, 2], [0.0, 1], [0.0, 0], expect=InvalidArgumentError),
    case(
        SCALE, IMAGES, [2, 2], [1.0, 1], [0.0, 0], kernel_type="sinc", expect=InvalidArgumentError
    ),
    case(
        CROP,
        line(0, 4, 8),
        [[0, 0.25, 0, 1.25]],
        [0],
        [1, 3],
        extrapolation_value=-1.0,
        expect=line(2, 6, -1),
    ),
    *(
        case(CROP, IMAGES, BOXES, WHICH, size, method=method)
        for size in ([4, 5], [1, 1])
        for method in ("bilinear", "nearest")
    ),
    case(CROP, sample((2, 4, 4, 1), "uint8", 0, 9), BOXES, WHICH, [3, 2]),
    case(CROP, IMAGES, BOXES[:0], np.int32([]), [3, 2]),
    case(CROP, IMAGES, BOXES[:1], [2], [3, 2], expect=OutOfRangeError),
    case(CROP, IMAGES, [[0, 0, inf, 1]], [0], [3, 2], expect=InvalidArgumentError),
    case(CROP, IMAGES, BOXES, [0], [3, 2], expect=InvalidArgumentError),
    case(V2, line(1, 2, 3), SHIFT, [1, 3], interpolation="NEAREST", expect=line(2, 3, 0)),
    case(V3, line(1, 2, 3), SHIFT, [1, 3], 9.0, interpolation="BILINEAR", expect=line(2, 3, 9)),
    *(
        case(V3, IMAGES, WARPS, [9, 14], 0.5, interpolation=interpolation, fill_mode=mode)
        for interpolation in ("NEAREST", "BILINEAR")
        for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    ),
    *(
        case(
            V3,
            sample((2, 5, 5, 1), t, 0, 99),
            [[0.9, 0.1, 0.3, 0, 1, 0.2, -0.5, 0]],
            [4, 4],
            7.0,
            interpolation="BILINEAR",
        )
        for t in ("uint8", "float16")
    ),
    case(
        V2,
        sample((3, 2, 2, 1)),
        WARPS,
        [2, 2],
        interpolation="NEAREST",
        expect=InvalidArgumentError,
    ),
]
