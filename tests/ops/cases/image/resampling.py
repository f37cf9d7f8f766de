from math import inf, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError, OutOfRangeError
from tests.ops.cases import case, sample
from tests.ops.cases.nn.convolution import line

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
    case("ResizeBilinearGrad", line(1, 2, 4, 8), line(0, 0), expect=line(2, 13)),
    case("ResizeBicubicGrad", line(0, 32, 0, 0), line(0, 0), expect=line(16, 16)),
    case("ResizeNearestNeighborGrad", line(1, 2, 4, 8), [1, 2], expect=line(3, 12)),
    *(
        case(
            f"Resize{kind}Grad",
            IMAGES,
            old if kind == "NearestNeighbor" else sample((2, *old, 3)),
            **attrs,
        )
        for kind in ("Bilinear", "Bicubic", "NearestNeighbor")
        for old in ([4, 13], [11, 6], [1, 3])
        for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ),
    *(case("ResizeBilinearGrad", IMAGES, sample((2, 5, 9, 3), t)) for t in ("float16", "bfloat16")),
    case("ResizeBilinearGrad", line(1, 2, 4, 8), np.zeros((1, 1, 2, 1))),
    case("ResizeBilinearGrad", sample((0, 2, 2, 3)), sample((0, 5, 9, 3))),
    case("ResizeBilinearGrad", line(1, nan, 4, 8), line(0, 0, 0, 0, 0, 0, 0)),
    case("ResizeBilinearGrad", IMAGES[0], IMAGES, expect=InvalidArgumentError),
    case(
        f"{CROP}GradImage",
        line(4, 8, 16),
        [[0.0, 0, 1, 1]],
        [0],
        [1, 1, 2, 1],
        T="float32",
        expect=line(8, 20),
    ),
    *(
        case(
            f"{CROP}GradImage",
            sample((6, *size, 3)),
            BOXES,
            WHICH,
            IMAGES.shape,
            T="float32",
            method=method,
        )
        for size in ((4, 5), (1, 1))
        for method in ("bilinear", "nearest")
    ),
    case(
        f"{CROP}GradImage", sample((0, 2, 2, 3)), BOXES[:0], np.int32([]), IMAGES.shape, T="float64"
    ),
    case(
        f"{CROP}GradImage",
        sample((6, 2, 2, 3)),
        BOXES,
        WHICH,
        [1, 4, 4, 3],
        T="float32",
        expect=OutOfRangeError,
    ),
    case(f"{CROP}GradBoxes", line(1), line(0, 6), [[0.0, 0, 1, 1]], [0], expect=[[0, 3, 0, 3]]),
    *(
        case(f"{CROP}GradBoxes", sample((6, *size, 3)) / 20, IMAGES, BOXES, WHICH)
        for size in ((4, 5), (1, 3))
    ),
    case(
        f"{CROP}GradBoxes", sample((6, 2, 2, 3)) / 20, sample(IMAGES.shape, "uint8"), BOXES, WHICH
    ),
    case(
        f"{CROP}GradBoxes", sample((6, 2, 2, 4)), IMAGES, BOXES, WHICH, expect=InvalidArgumentError
    ),
]
