"""Normalisation along the last axis."""

from typing import NamedTuple

from asyncgraph.backends.onnx.emitter import Emitter
from asyncgraph.backends.onnx.patterns.matching import ADDS, Matcher
from asyncgraph.graph.node import Port


class _Deviation(NamedTuple):
    """Of `x` along its last axis, as `sqrt(variance + epsilon)`."""

    x: Port
    epsilon: float


def layer_norm(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`(x - mean) / deviation * gamma + beta`, or the same multiplied out."""
    found = _normalized(match, port)
    beta = None
    for term, other in match.either_way(port, *ADDS):
        if (scaled := _normalized(match, term)) and _is_per_feature(match, other, scaled[0].x):
            found, beta = scaled, other
        elif multiplied_out := _multiplied_out(match, term, other):
            found, beta = multiplied_out
    if found is None:
        return None
    (x, epsilon), gamma = found
    operand = match.operands[x]
    width = operand.shape[-1]
    if width is None or operand.rank != match.operands[port].rank:
        return None
    scale = operand.number([1] * width) if gamma is None else match.operands[gamma]
    vectors = [scale] if beta is None else [scale, match.operands[beta]]
    flat = (emit.reshape(vector, [width]) for vector in vectors)
    return emit("LayerNormalization", operand, *flat, axis=-1, epsilon=epsilon)


def rms_norm(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`x * rsqrt(mean(x ** 2) + epsilon) * gamma`."""
    for plain, gamma in match.either_way(port, "Mul"):
        for x, inverse in match.either_way(plain, "Mul"):
            totals = match.inputs(inverse, "Rsqrt")
            for mean, small in match.either_way(totals[0], *ADDS) if totals else ():
                squares, epsilon = _averaged(match, mean), match.scalar(small)
                is_match = squares is not None and match.inputs(squares, "Square") == [x]
                is_scaled = _is_per_feature(match, gamma, x) and match.has_rank_of(x, port)
                if is_match and is_scaled and epsilon is not None and epsilon > 0:
                    operands = match.operands[x], emit.reshape(match.operands[gamma], [-1])
                    return emit("SimplifiedLayerNormalization", *operands, axis=-1, epsilon=epsilon)
    return None


def _normalized(match: Matcher, port: Port) -> tuple[_Deviation, Port | None] | None:
    """For `(x - mean) / deviation * gamma`, the last two. There may be no `gamma`."""
    for centred, factor in match.either_way(port, "Mul"):
        found = _inverse(match, factor)
        if found and _is_centred(match, centred, found[0].x):
            return found
    for plain, gamma in match.either_way(port, "Mul"):
        if match.operands[gamma].value is not None and (deviation := _standard(match, plain)):
            return (deviation, gamma) if _is_per_feature(match, gamma, deviation.x) else None
    deviation = _standard(match, port)
    return None if deviation is None else (deviation, None)


def _standard(match: Matcher, port: Port) -> _Deviation | None:
    """For `(x - mean) / deviation`."""
    for op, root in (("Mul", "Rsqrt"), ("RealDiv", "Sqrt")):
        pairs = match.either_way(port, op)
        for centred, factor in pairs if op == "Mul" else pairs[:1]:
            deviation = _deviation(match, factor, root)
            if deviation and _is_centred(match, centred, deviation.x):
                return deviation
    return None


def _multiplied_out(
    match: Matcher, term: Port, rest: Port
) -> tuple[tuple[_Deviation, Port | None], Port] | None:
    """For `x * inverse` and `beta - mean * inverse`, what `_inverse` gives, and `beta`."""
    for x, inverse in match.either_way(term, "Mul"):
        found = _inverse(match, inverse)
        if found is None or found[0].x != x:
            continue
        differences = match.either_way(rest, "Sub")[:1]
        for beta, shift in differences + match.either_way(rest, *ADDS):
            for mean, factor in match.either_way(shift, "Mul"):
                means = [mean] if differences else match.inputs(mean, "Neg")
                is_mean = any(_averaged(match, each) == x for each in means)
                if factor == inverse and is_mean and _is_per_feature(match, beta, x):
                    return found, beta
    return None


def _inverse(match: Matcher, port: Port) -> tuple[_Deviation, Port | None] | None:
    """For `gamma / deviation`, both. There may be no `gamma`."""
    for root, gamma in match.either_way(port, "Mul"):
        deviation = _deviation(match, root, "Rsqrt")
        if deviation and _is_per_feature(match, gamma, deviation.x):
            return deviation, gamma
    deviation = _deviation(match, port, "Rsqrt")
    return None if deviation is None else (deviation, None)


def _deviation(match: Matcher, port: Port, root: str) -> _Deviation | None:
    for total in match.inputs(port, root):
        for variance, small in match.either_way(total, *ADDS):
            epsilon, x = match.scalar(small), _varying(match, variance)
            if epsilon is not None and epsilon > 0 and x is not None:
                return _Deviation(x, epsilon)
    return None


def _varying(match: Matcher, port: Port) -> Port | None:
    """The tensor of which this is the variance."""
    for variance, floor in match.either_way(port, "Maximum"):
        if match.scalar(floor) == 0:
            port = variance
    # A correction for rounding: less the square of the mean of the centred values.
    port, *corrections = match.inputs(port, "Sub") or [port]
    squares = _averaged(match, port)
    if squares is None:
        return None
    pair = match.inputs(squares, "SquaredDifference")
    for centred in match.inputs(squares, "Square"):
        pair = match.inputs(centred, "Sub")
    if not pair or _averaged(match, pair[1]) != pair[0]:
        return None
    for correction in corrections:
        residues = [_averaged(match, mean) for mean in match.inputs(correction, "Square")]
        if not any(each and _is_centred(match, each, pair[0]) for each in residues):
            return None
    return pair[0]


def _is_centred(match: Matcher, port: Port, x: Port) -> bool:
    pair = match.inputs(port, "Sub")
    return bool(pair) and pair[0] == x and _averaged(match, pair[1]) == x


def _averaged(match: Matcher, port: Port) -> Port | None:
    """The tensor of which this is the mean along the last axis, with that axis kept."""
    pair = match.inputs(port, "Mean")
    if not pair:
        return None
    rank, axes = match.operands[pair[0]].rank, match.operands[pair[1]].value
    is_last = axes is not None and axes.ravel().tolist() in ([-1], [rank - 1])
    return pair[0] if is_last and match.operands[port].rank == rank else None


def _is_per_feature(match: Matcher, port: Port, x: Port) -> bool:
    vector, (width,) = match.operands[port], match.operands[x].shape[-1:] or (None,)
    return width is not None and vector.shape == (*[1] * (vector.rank - 1), width)
