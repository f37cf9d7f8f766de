"""One step of each of TensorFlow's optimisers, which changes a variable and its slots atomically.

A step is written for whole tensors. Its sparse form applies it to the rows that `indices` names.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import COMPLEX, FLOAT, INDEX, Types
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Builder
from asyncgraph.ops._indices import require_in_range
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.ops.state._updates import Change, define_update
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

_Values = Sequence[Value]


def _optimizer(
    name: str,
    *,
    slots: int,
    types: Types = FLOAT | COMPLEX,
    has_ref_form: bool = True,
    has_sparse_form: bool = True,
) -> Callable[[Change], Builder]:
    """The step's parameters name the arguments: the variable, its slots, then the operands.

    Of those, all are scalars but the gradient.
    """

    def define(step: Change) -> Builder:
        parameters = inspect.signature(step).parameters.values()
        names = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
        count = 1 + slots
        gradient = names.index("grad" if "grad" in names else "delta")
        scalars = [(i, names[i]) for i in range(count, len(names)) if i != gradient]

        def variables_shape(inputs: Sequence[TensorSpec]) -> Shape:
            for position, scalar in scalars:
                with_rank(inputs[position], 0, scalar)
            return functools.reduce(merge_shapes, (each.shape for each in inputs[:count]))

        def check(*inputs: TensorSpec) -> Shape:
            return merge_shapes(variables_shape(inputs), inputs[gradient].shape)

        def check_sparse(*inputs: TensorSpec) -> Shape:
            shape = variables_shape([*inputs[: gradient + 1], *inputs[gradient + 2 :]])
            _check_rows(shape, inputs[gradient], inputs[gradient + 1])
            return shape

        form = functools.partial(define_update, ref_output="out" if has_ref_form else None, T=types)
        operands = [f"{each}: T" for each in names[count:]]
        if has_sparse_form:
            after = gradient + 1 - count
            signature = ", ".join([*operands[:after], "indices: Tindices", *operands[after:]])
            on_rows = _on_rows(step, count, gradient)
            sparse = functools.partial(form, check=check_sparse, cost=None, Tindices=INDEX)
            sparse(f"SparseApply{name}", names[:count], signature, on_rows)
        signature = ", ".join(operands)
        return form(f"Apply{name}", names[:count], signature, step, check=check, cost=4 * count)

    return define


def _check_rows(shape: Shape, grad: TensorSpec, indices: TensorSpec) -> None:
    (count,) = with_rank(indices, 1, "indices")
    with_rank_at_least(TensorSpec(None, shape), 1, "var")
    given = with_rank_at_least(grad, 1, "grad")
    merge_shapes(given, (count, *(shape or given or ())[1:]))


def _on_rows(step: Change, count: int, gradient: int) -> Change:
    @functools.wraps(step)
    def sparse_step(*inputs: Value, **attrs: Any) -> _Values:
        values = [each.copy() for each in inputs[:count]]
        before, (grad, indices, *after) = inputs[count:gradient], inputs[gradient:]
        require_in_range(indices, len(values[0]))
        for turn in _turns(indices):
            rows = indices[turn]
            old = [each[rows] for each in values]
            new = step(*old, *before, grad[turn], *after, **attrs)
            for value, changed in zip(values, new, strict=True):
                value[rows] = changed
        return values

    return sparse_step


def _turns(rows: Value) -> Iterator[Value]:
    """The places of each row's first mention, then of the second ones: each builds on the last."""
    order = np.argsort(rows, kind="stable")
    earlier_mentions = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    by_turn = order[np.argsort(earlier_mentions, kind="stable")]
    bounds = itertools.accumulate(np.bincount(earlier_mentions), initial=0)
    return (by_turn[start:stop] for start, stop in itertools.pairwise(bounds))


def _averaged(average: Value, latest: Value, decay: Value) -> Value:
    return average + (latest - average) * (1 - decay)


@_optimizer("GradientDescent", slots=0, has_sparse_form=False)
def resource_apply_gradient_descent(var: Value, alpha: Value, delta: Value) -> _Values:
    """Subtract `alpha * delta` from the variable."""
    return [var - delta * alpha]


@_optimizer("Momentum", slots=1)
def resource_apply_momentum(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> _Values:
    """A step with momentum, in which `accum` sums the gradients."""
    accum = accum * momentum + grad
    return var - (grad + accum * momentum if use_nesterov else accum) * lr, accum


@_optimizer("KerasMomentum", slots=1, has_ref_form=False)
def resource_apply_keras_momentum(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> _Values:
    """A step with momentum, in which `accum` sums the steps."""
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@_optimizer("Adam", slots=2, has_sparse_form=False)
def resource_apply_adam(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    *,
    use_nesterov: bool = False,
) -> _Values:
    """A step of Adam, in which `m` and `v` average the gradients and their squares."""
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    direction = _averaged(m, grad, beta1) if use_nesterov else m
    return var - direction * rate / (np.sqrt(v) + epsilon), m, v


@_optimizer("AdamWithAmsgrad", slots=3, types=FLOAT, has_ref_form=False, has_sparse_form=False)
def resource_apply_adam_with_amsgrad(
    var: Value,
    m: Value,
    v: Value,
    vhat: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
) -> _Values:
    """A step of Adam that is scaled by `vhat`, the largest `v` so far."""
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    vhat = np.maximum(vhat, v)
    return var - m * rate / (np.sqrt(vhat) + epsilon), m, v, vhat


@_optimizer("AdaMax", slots=2, types=FLOAT, has_sparse_form=False)
def resource_apply_adamax(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
) -> _Values:
    """A step of AdaMax, in which `v` is a decaying maximum of the gradients' sizes."""
    m, v = _averaged(m, grad, beta1), np.maximum(beta2 * v, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@_optimizer("Adagrad", slots=1)
def _resource_apply_adagrad_v1(
    var: Value, accum: Value, lr: Value, grad: Value, *, update_slots: bool = True
) -> _Values:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / np.sqrt(accum), accum


@_optimizer("AdagradV2", slots=1)
def resource_apply_adagrad(
    var: Value, accum: Value, lr: Value, epsilon: Value, grad: Value, *, update_slots: bool = True
) -> _Values:
    """A step of Adagrad, in which `accum` sums the squares of the gradients."""
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (np.sqrt(accum) + epsilon), accum


@_optimizer("Adadelta", slots=2)
def resource_apply_adadelta(
    var: Value,
    accum: Value,
    accum_update: Value,
    lr: Value,
    rho: Value,
    epsilon: Value,
    grad: Value,
) -> _Values:
    """A step of Adadelta, whose slots average the squares of the gradients and of the steps."""
    accum = _averaged(accum, grad * grad, rho)
    update = np.sqrt(accum_update + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, _averaged(accum_update, update * update, rho)


@_optimizer("RMSProp", slots=2)
def resource_apply_rms_prop(
    var: Value,
    ms: Value,
    mom: Value,
    lr: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    grad: Value,
) -> _Values:
    """A step of RMSProp, in which `ms` averages the squares of the gradients."""
    ms = _averaged(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms + epsilon)
    return var - mom, ms, mom


@_optimizer("CenteredRMSProp", slots=3)
def resource_apply_centered_rms_prop(
    var: Value,
    mg: Value,
    ms: Value,
    mom: Value,
    lr: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    grad: Value,
) -> _Values:
    """A step of RMSProp that is scaled by the gradients' variance about their average `mg`."""
    mg, ms = _averaged(mg, grad, rho), _averaged(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


def _ftrl(
    values: _Values, grad: Value, lr: Value, penalties: _Values, lr_power: Value, is_scaled: bool
) -> _Values:
    (var, accum, linear), (l1, l2, shrinkage) = values, penalties
    if not (lr > 0 or (lr == 0 and is_scaled)):
        raise InvalidArgumentError(f"needs a learning rate above 0, not {lr}")
    if not (all(each >= 0 for each in penalties) and lr_power <= 0):
        raise InvalidArgumentError("needs penalties of 0 or more, and 'lr_power' of 0 or less")
    scale, divisor = (lr, 1) if is_scaled else (1, lr)
    summed = accum + grad * grad
    power = summed**-lr_power
    growth = (power - accum**-lr_power) / divisor
    linear = linear + (grad + 2 * shrinkage * var) * scale - growth * var
    shrunk = (l1 * scale * np.sign(linear) - linear) / (power / divisor + 2 * l2 * scale)
    return np.where(abs(linear) > l1 * scale, shrunk, 0), summed, linear


@_optimizer("Ftrl", slots=2, types=FLOAT)
def _resource_apply_ftrl_v1(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> _Values:
    return _ftrl((var, accum, linear), grad, lr, (l1, l2, 0), lr_power, multiply_linear_by_lr)


@_optimizer("FtrlV2", slots=2, types=FLOAT)
def resource_apply_ftrl(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    l2_shrinkage: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> _Values:
    """A step of FTRL-Proximal with the penalties `l1` and `l2`, and `l2_shrinkage` in the loss."""
    penalties = (l1, l2, l2_shrinkage)
    return _ftrl((var, accum, linear), grad, lr, penalties, lr_power, multiply_linear_by_lr)
