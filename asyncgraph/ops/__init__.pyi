# Written by `make generate` from the op registry.
from collections.abc import Sequence
from typing import Literal

from asyncgraph.dtypes import DTypeLike
from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor, TensorLike
from asyncgraph.ops.python_calls import call as call
from asyncgraph.ops.structured import cond as cond
from asyncgraph.ops.sources import constant as constant
from asyncgraph.ops.queues import dequeue as dequeue
from asyncgraph.ops.queues import dequeue_many as dequeue_many
from asyncgraph.ops.queues import dequeue_up_to as dequeue_up_to
from asyncgraph.ops.queues import enqueue as enqueue
from asyncgraph.ops.queues import enqueue_many as enqueue_many
from asyncgraph.ops.queues import fifo_queue as fifo_queue
from asyncgraph.ops.fused import fused as fused
from asyncgraph.ops.sources import placeholder as placeholder
from asyncgraph.ops.variables import variable as variable
from asyncgraph.ops.structured import while_loop as while_loop

def abs(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`x` without its sign. The lowest integer wraps around to itself."""

def add(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x + y`. Integers wrap around."""

def add_n(inputs: Sequence[TensorLike], *, name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""

def arg_max(input: TensorLike, dimension: TensorLike, *, output_type: DTypeLike = 'int64', name: str | None = None) -> Tensor:
    """The position of the first greatest element along an axis. NaNs are passed over."""

def arg_min(input: TensorLike, dimension: TensorLike, *, output_type: DTypeLike = 'int64', name: str | None = None) -> Tensor:
    """The position of the first least element along an axis. NaNs are passed over."""

def assert_(condition: TensorLike, data: Sequence[TensorLike], *, summarize: int = 3, name: str | None = None) -> Node:
    """Fail unless `condition` holds, showing `summarize` entries of each of `data` (-1 for all)."""

def assign(ref: TensorLike, value: TensorLike, *, validate_shape: bool = True, name: str | None = None) -> Tensor:
    """Store `value` in the variable, and give the variable."""

def assign_add(ref: TensorLike, value: TensorLike, *, name: str | None = None) -> Tensor:
    """Add `value` to the variable atomically, and give the variable."""

def assign_add_variable_op(resource: TensorLike, value: TensorLike, *, name: str | None = None) -> Node:
    """Add `value` to the variable atomically."""

def assign_sub(ref: TensorLike, value: TensorLike, *, name: str | None = None) -> Tensor:
    """Subtract `value` from the variable atomically, and give the variable."""

def assign_sub_variable_op(resource: TensorLike, value: TensorLike, *, name: str | None = None) -> Node:
    """Subtract `value` from the variable atomically."""

def assign_variable_op(resource: TensorLike, value: TensorLike, *, validate_shape: bool = False, name: str | None = None) -> Node:
    """Store `value` in the variable."""

def avg_pool(value: TensorLike, *, ksize: Sequence[int], strides: Sequence[int], padding: Literal['SAME', 'VALID'], data_format: Literal['NHWC', 'NCHW'] = 'NHWC', name: str | None = None) -> Tensor:
    """The mean of each window, not counting padding."""

def batch_matmul(x: TensorLike, y: TensorLike, *, adj_x: bool = False, adj_y: bool = False, name: str | None = None) -> Tensor:
    """Matrix products over the last two axes; the rest broadcast. `adj` is conjugate transpose."""

def batch_to_space_nd(input: TensorLike, block_shape: TensorLike, crops: TensorLike, *, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch_nd`: weave the batches into blocks, then crop."""

def bias_add(value: TensorLike, bias: TensorLike, *, data_format: Literal['NHWC', 'NCHW'] = 'NHWC', name: str | None = None) -> Tensor:
    """Add `bias` along the last axis of `value`, or along axis 1 for `"NCHW"`."""

def broadcast_to(input: TensorLike, shape: TensorLike, *, name: str | None = None) -> Tensor:
    """`input` repeated along new leading axes and axes of size 1, until it has this `shape`."""

def cast(x: TensorLike, *, DstT: DTypeLike, Truncate: bool = False, name: str | None = None) -> Tensor:
    """`x` as `DstT`. With `Truncate`, floats narrow by dropping bits instead of by rounding."""

def ceil(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`x` rounded up to a whole number."""

def concat(values: Sequence[TensorLike], axis: TensorLike, *, name: str | None = None) -> Tensor:
    """Two or more tensors joined along `axis`. Their other sizes must be equal."""

def control_trigger(*, name: str | None = None) -> Node:
    """Like `no_op`, but live even if its control dependencies are dead."""

def conv2d(input: TensorLike, filter: TensorLike, *, strides: Sequence[int], padding: Literal['SAME', 'VALID', 'EXPLICIT'], explicit_paddings: Sequence[int] = (), data_format: Literal['NHWC', 'NCHW'] = 'NHWC', dilations: Sequence[int] = (1, 1, 1, 1), name: str | None = None) -> Tensor:
    """Slide `filter` over images, in groups if it takes fewer channels than they have."""

def conv2d_backprop_input(input_sizes: TensorLike, filter: TensorLike, out_backprop: TensorLike, *, strides: Sequence[int], padding: Literal['SAME', 'VALID', 'EXPLICIT'], explicit_paddings: Sequence[int] = (), data_format: Literal['NHWC', 'NCHW'] = 'NHWC', dilations: Sequence[int] = (1, 1, 1, 1), name: str | None = None) -> Tensor:
    """Transposed convolution: the gradient of `conv2d` for an input of shape `input_sizes`."""

def cos(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The cosine of `x`, which is in radians."""

def depth_to_space(input: TensorLike, *, block_size: int, data_format: Literal['NHWC', 'NCHW'] = 'NHWC', name: str | None = None) -> Tensor:
    """Spread the channels of each pixel over a square of `block_size` pixels a side."""

def depthwise_conv2d(input: TensorLike, filter: TensorLike, *, strides: Sequence[int], padding: Literal['SAME', 'VALID', 'EXPLICIT'], explicit_paddings: Sequence[int] = (), data_format: Literal['NHWC', 'NCHW'] = 'NHWC', dilations: Sequence[int] = (1, 1, 1, 1), name: str | None = None) -> Tensor:
    """Convolve each channel with its own filters, which gives `in * out` channels."""

def destroy_resource_op(resource: TensorLike, *, ignore_lookup_error: bool = True, name: str | None = None) -> Node:
    """Free the variable's value. It can be assigned again."""

def div(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x / y`. Integers round towards zero."""

def div_no_nan(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x / y`, but 0 wherever `y` is 0."""

def elu(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`features` where it is positive, else `exp(features) - 1`."""

def empty_tensor_list(element_shape: TensorLike, max_num_elements: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> Tensor:
    """A list onto which `max_num_elements` can be pushed, or any number if that is -1."""

def enter(data: TensorLike, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10, name: str | None = None) -> Tensor:
    """Bring `data` into a loop's first iteration or, if `is_constant`, into all of them."""

def equal(x: TensorLike, y: TensorLike, *, incompatible_shape_error: bool = True, name: str | None = None) -> Tensor:
    """`x == y`. Shapes that do not broadcast are an error or, if that is turned off, one false."""

def exit(data: TensorLike, *, name: str | None = None) -> Tensor:
    """Pass `data` out of its loop."""

def exp(x: TensorLike, *, name: str | None = None) -> Tensor:
    """e to the power of `x`."""

def expand_dims(input: TensorLike, dim: TensorLike, *, name: str | None = None) -> Tensor:
    """`input` with a new axis of size 1, which is axis `dim` of the result."""

def expm1(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""

def fill(dims: TensorLike, value: TensorLike, *, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` with the scalar `value` everywhere."""

def floor(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`x` rounded down to a whole number."""

def floor_div(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x / y`, rounded down."""

def floor_mod(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """The remainder of `x / y` that has the sign of `y`, as in Python."""

def fused_batch_norm(x: TensorLike, scale: TensorLike, offset: TensorLike, mean: TensorLike, variance: TensorLike, *, epsilon: float = 0.0001, exponential_avg_factor: float = 1.0, data_format: Literal['NHWC', 'NCHW', 'NDHWC', 'NCDHW'] = 'NHWC', is_training: bool = True, name: str | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Normalise each channel, by `mean` and `variance` or, in training, by the batch's own."""

def gather(params: TensorLike, indices: TensorLike, axis: TensorLike, *, batch_dims: int = 0, name: str | None = None) -> Tensor:
    """The slices of `params` at `indices` along `axis`. The two share `batch_dims` leading axes."""

def greater(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x > y`."""

def greater_equal(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x >= y`."""

def hash_table(*, key_dtype: DTypeLike, value_dtype: DTypeLike, container: str = '', shared_name: str = '', use_node_name_sharing: bool = False, name: str | None = None) -> Tensor:
    """A handle to the session's table of this name, or to the node's own if it names none."""

def identity(input: TensorLike, *, name: str | None = None) -> Tensor:
    """`input` under a new name. Given a variable, this is a read of it."""

def identity_n(input: Sequence[TensorLike], *, name: str | None = None) -> tuple[Tensor, ...]:
    """All of `input`, once all of it is ready."""

def identity_reader(*, container: str = '', shared_name: str = '', name: str | None = None) -> Tensor:
    """A reader that gives each work item as both the key and the value."""

def initialize_table(table_handle: TensorLike, keys: TensorLike, values: TensorLike, *, name: str | None = None) -> Node:
    """Fill the table from a vector of keys and a vector of their values."""

def is_finite(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether `x` is neither infinite nor NaN."""

def is_inf(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether `x` is an infinity of either sign."""

def is_nan(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether `x` is NaN."""

def is_variable_initialized(ref: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether anything has been assigned to the variable."""

def leaky_relu(features: TensorLike, *, alpha: float = 0.2, name: str | None = None) -> Tensor:
    """`features` where it is positive, else `alpha * features`."""

def less(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x < y`."""

def less_equal(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x <= y`."""

def log(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The natural logarithm of `x`."""

def log1p(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`log(1 + x)`, accurate near 0."""

def log_softmax(logits: TensorLike, *, name: str | None = None) -> Tensor:
    """`log(softmax(logits))`, accurate even where the softmax rounds to 0."""

def logical_and(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether both `x` and `y` are true."""

def logical_not(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether `x` is false."""

def logical_or(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether `x` or `y` is true."""

def lookup_table_find(table_handle: TensorLike, keys: TensorLike, default_value: TensorLike, *, name: str | None = None) -> Tensor:
    """The value of each key, or `default_value` for one that the table lacks."""

def lookup_table_import(table_handle: TensorLike, keys: TensorLike, values: TensorLike, *, name: str | None = None) -> Node:
    """Fill the table, just as `initialize_table` does."""

def lookup_table_size(table_handle: TensorLike, *, name: str | None = None) -> Tensor:
    """The number of keys, which is 0 until the table is filled."""

def loop_cond(input: TensorLike, *, name: str | None = None) -> Tensor:
    """Mark `input` as what decides whether the loop goes on."""

def matmul(a: TensorLike, b: TensorLike, *, transpose_a: bool = False, transpose_b: bool = False, name: str | None = None) -> Tensor:
    """The product of two matrices, either of which may be transposed first."""

def max_pool(input: TensorLike, *, ksize: Sequence[int], strides: Sequence[int], padding: Literal['SAME', 'VALID', 'EXPLICIT'], explicit_paddings: Sequence[int] = (), data_format: Literal['NHWC', 'NCHW'] = 'NHWC', name: str | None = None) -> Tensor:
    """The largest value in each window, which spans either pixels or channels."""

def maximum(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """The greater of `x` and `y`, or NaN if either is."""

def merge(inputs: Sequence[TensorLike], *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The first of `inputs` to arrive live, and its position."""

def minimum(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """The lesser of `x` and `y`, or NaN if either is."""

def mod(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """The remainder of `x / y` that has the sign of `x`."""

def mul(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x * y`."""

def mul_no_nan(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x * y`, but 0 wherever `y` is 0, even if `x` is infinite or NaN."""

def neg(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`-x`."""

def next_iteration(data: TensorLike, *, name: str | None = None) -> Tensor:
    """Pass `data` to the loop's next iteration."""

def no_op(*, name: str | None = None) -> Node:
    """A node that only waits for its control dependencies."""

def not_equal(x: TensorLike, y: TensorLike, *, incompatible_shape_error: bool = True, name: str | None = None) -> Tensor:
    """`x != y`. Shapes that do not broadcast are an error or, if that is turned off, one true."""

def ones_like(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Ones with the shape and dtype of `x`."""

def pack(values: Sequence[TensorLike], *, axis: int = 0, name: str | None = None) -> Tensor:
    """Tensors of one shape stacked along a new axis, which is axis `axis` of the result."""

def pad(input: TensorLike, paddings: TensorLike, constant_values: TensorLike, *, name: str | None = None) -> Tensor:
    """`input` with a scalar all around it. `paddings` has a row of `[before, after]` per axis."""

def placeholder_with_default(input: TensorLike, *, shape: Sequence[int | None] | None, name: str | None = None) -> Tensor:
    """A tensor that may be fed, and is `input` when it is not."""

def pow(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x ** y`. An integer cannot be raised to a negative power."""

def queue_close(handle: TensorLike, *, cancel_pending_enqueues: bool = False, name: str | None = None) -> Node:
    """Refuse new items. Once the rest are taken, a dequeue raises `OutOfRangeError`."""

def queue_is_closed(handle: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether the queue has been closed. It may still hold items."""

def queue_size(handle: TensorLike, *, name: str | None = None) -> Tensor:
    """The number of items in the queue."""

def random_standard_normal(shape: TensorLike, *, dtype: DTypeLike, seed: int = 0, seed2: int = 0, name: str | None = None) -> Tensor:
    """Normally distributed values with a mean of 0 and a standard deviation of 1."""

def random_uniform(shape: TensorLike, *, dtype: DTypeLike, seed: int = 0, seed2: int = 0, name: str | None = None) -> Tensor:
    """Values spread evenly from 0 up to, but never including, 1."""

def range(start: TensorLike, limit: TensorLike, delta: TensorLike, *, name: str | None = None) -> Tensor:
    """The numbers from `start` up to but not including `limit`, in steps of `delta`."""

def rank(input: TensorLike, *, name: str | None = None) -> Tensor:
    """The number of axes of `input`."""

def read_variable_op(resource: TensorLike, *, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """The variable's value, which later assignments leave as it is."""

def reader_read(reader_handle: TensorLike, queue_handle: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The key and the value of the next record, waiting for a work item from the queue."""

def real_div(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x / y`, for floats and complex numbers."""

def reciprocal(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`1 / x`."""

def recv(*, tensor_name: str, send_device: str, send_device_incarnation: int, recv_device: str, client_terminated: bool = False, tensor_type: DTypeLike, name: str | None = None) -> Tensor:
    """Wait for a value from the rendezvous. If a dead one was sent, the output is dead."""

def reduce_all(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """Whether every element along the given axes is true."""

def reduce_any(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """Whether some element along the given axes is true."""

def reduce_max(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """The greatest element along the given axes, or the dtype's lowest value if there is none."""

def reduce_mean(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """The mean along the given axes. Integers round towards zero."""

def reduce_min(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """The least element along the given axes, or the dtype's highest value if there is none."""

def reduce_prod(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """The product along the given axes. Integers wrap around."""

def reduce_sum(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """The sum along the given axes. Integers wrap around."""

def relu(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`max(features, 0)`. NaN stays NaN."""

def relu6(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`features` clipped to the range from 0 to 6."""

def reshape(tensor: TensorLike, shape: TensorLike, *, name: str | None = None) -> Tensor:
    """The elements of `tensor` in a new shape, in which one size may be -1 for "the rest"."""

def resource_gather(resource: TensorLike, indices: TensorLike, *, dtype: DTypeLike, batch_dims: int = 0, validate_indices: bool = True, name: str | None = None) -> Tensor:
    """The slices of the variable at `indices`, along the first axis after `batch_dims`."""

def reverse(tensor: TensorLike, axis: TensorLike, *, name: str | None = None) -> Tensor:
    """`tensor` in reverse order along each axis in the vector `axis`."""

def round(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The whole number nearest to `x`. Ties go to the even one."""

def rsqrt(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`1 / sqrt(x)`."""

def select(condition: TensorLike, t: TensorLike, e: TensorLike, *, name: str | None = None) -> Tensor:
    """`t` where `condition` holds, else `e`, without broadcasting. A vector picks whole rows."""

def select_v2(condition: TensorLike, t: TensorLike, e: TensorLike, *, name: str | None = None) -> Tensor:
    """`t` where `condition` holds, else `e`. All three broadcast together."""

def selu(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`elu` with both halves scaled so that a mean of 0 and a variance of 1 are kept."""

def send(tensor: TensorLike, *, tensor_name: str, send_device: str, send_device_incarnation: int, recv_device: str, client_terminated: bool = False, name: str | None = None) -> Node:
    """Put `tensor` into the rendezvous, without waiting. A dead tensor is sent as dead."""

def shape(input: TensorLike, *, out_type: DTypeLike = 'int32', name: str | None = None) -> Tensor:
    """The sizes of `input`, as a vector."""

def shape_n(input: Sequence[TensorLike], *, out_type: DTypeLike = 'int32', name: str | None = None) -> tuple[Tensor, ...]:
    """The sizes of each of `input`."""

def sigmoid(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""

def sign(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`x / abs(x)`, but 0 for 0, and 1 or -1 for a real infinity."""

def sin(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The sine of `x`, which is in radians."""

def size(input: TensorLike, *, out_type: DTypeLike = 'int32', name: str | None = None) -> Tensor:
    """The number of elements in `input`."""

def slice(input: TensorLike, begin: TensorLike, size: TensorLike, *, name: str | None = None) -> Tensor:
    """The block of `input` that starts at `begin` and has this `size`; -1 reaches to the end."""

def softmax(logits: TensorLike, *, name: str | None = None) -> Tensor:
    """`exp(logits)`, scaled to sum to 1 along the last axis."""

def softmax_cross_entropy_with_logits(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each row's loss against the probabilities in `labels`, and its gradient."""

def softplus(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`, without overflow."""

def softsign(features: TensorLike, *, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""

def space_to_batch_nd(input: TensorLike, block_shape: TensorLike, paddings: TensorLike, *, name: str | None = None) -> Tensor:
    """Pad the axes after the batch, then make a batch of its own from each place in a block."""

def space_to_depth(input: TensorLike, *, block_size: int, data_format: Literal['NHWC', 'NCHW'] = 'NHWC', name: str | None = None) -> Tensor:
    """Fold each square of `block_size` pixels a side into the channels of one pixel."""

def sparse_softmax_cross_entropy_with_logits(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each row's loss against the class number in `labels`, and its gradient."""

def split(split_dim: TensorLike, value: TensorLike, *, num_split: int, name: str | None = None) -> tuple[Tensor, ...]:
    """`value` cut into `num_split` equal parts along the axis `split_dim`."""

def split_v(value: TensorLike, size_splits: TensorLike, split_dim: TensorLike, *, num_split: int, name: str | None = None) -> tuple[Tensor, ...]:
    """`value` cut along `split_dim` into `num_split` parts of given sizes; -1 takes the rest."""

def sqrt(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The square root of `x`, which is NaN for a negative float."""

def square(x: TensorLike, *, name: str | None = None) -> Tensor:
    """`x * x`."""

def squared_difference(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`abs(x - y) ** 2`, in the dtype of `x` and `y`."""

def squeeze(input: TensorLike, *, squeeze_dims: Sequence[int] = (), name: str | None = None) -> Tensor:
    """`input` without its axes of size 1: those in `squeeze_dims`, or by default all of them."""

def stop_gradient(input: TensorLike, *, name: str | None = None) -> Tensor:
    """`input`, unchanged. It matters only to tools that derive gradients from the saved graph."""

def strided_slice(input: TensorLike, begin: TensorLike, end: TensorLike, strides: TensorLike, *, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Tensor:
    """NumPy's basic indexing, spelled as vectors and bit masks. `tensor[...]` builds one."""

def sub(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    """`x - y`."""

def switch(data: TensorLike, pred: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Pass `data` to output 1 if `pred` is true, else to output 0. The other output is dead."""

def tanh(x: TensorLike, *, name: str | None = None) -> Tensor:
    """The hyperbolic tangent."""

def tensor_array(size: TensorLike, *, dtype: DTypeLike, element_shape: Sequence[int | None] | None = None, dynamic_size: bool = False, clear_after_read: bool = True, identical_element_shapes: bool = False, tensor_array_name: str = '', name: str | None = None) -> tuple[Tensor, Tensor]:
    """A new array of `size` unwritten elements, and its first flow."""

def tensor_array_close(handle: TensorLike, *, name: str | None = None) -> Node:
    """Free the elements now. The array cannot be used afterwards."""

def tensor_array_concat(handle: TensorLike, flow_in: TensorLike, *, dtype: DTypeLike, element_shape_except0: Sequence[int | None] | None = None, name: str | None = None) -> tuple[Tensor, Tensor]:
    """All elements joined along their first axis, and the length of each."""

def tensor_array_gather(handle: TensorLike, indices: TensorLike, flow_in: TensorLike, *, dtype: DTypeLike, element_shape: Sequence[int | None] | None = None, name: str | None = None) -> Tensor:
    """The elements at `indices`, stacked along a new first axis."""

def tensor_array_read(handle: TensorLike, index: TensorLike, flow_in: TensorLike, *, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """The element at `index`, or zeros if it was never written."""

def tensor_array_scatter(handle: TensorLike, indices: TensorLike, value: TensorLike, flow_in: TensorLike, *, name: str | None = None) -> Tensor:
    """Store the rows of `value` at `indices`, and give the flow that comes after that."""

def tensor_array_size(handle: TensorLike, flow_in: TensorLike, *, name: str | None = None) -> Tensor:
    """The number of elements, written or not."""

def tensor_array_split(handle: TensorLike, value: TensorLike, lengths: TensorLike, flow_in: TensorLike, *, name: str | None = None) -> Tensor:
    """Fill the array with runs of `lengths` rows of `value`, and give the flow after that."""

def tensor_array_write(handle: TensorLike, index: TensorLike, value: TensorLike, flow_in: TensorLike, *, name: str | None = None) -> Tensor:
    """Store `value` at `index`, and give the flow that comes after that."""

def tensor_list_concat(input_handle: TensorLike, element_shape: TensorLike, leading_dims: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """All elements joined along their first axis, and the length of each."""

def tensor_list_element_shape(input_handle: TensorLike, *, shape_type: DTypeLike, name: str | None = None) -> Tensor:
    """The `element_shape` that the list was made with."""

def tensor_list_from_tensor(tensor: TensorLike, element_shape: TensorLike, *, name: str | None = None) -> Tensor:
    """A list of the rows of `tensor`."""

def tensor_list_gather(input_handle: TensorLike, indices: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> Tensor:
    """The elements at `indices`, stacked along a new first axis."""

def tensor_list_get_item(input_handle: TensorLike, index: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> Tensor:
    """The element at `index`. `element_shape` matters only if it was never written."""

def tensor_list_length(input_handle: TensorLike, *, name: str | None = None) -> Tensor:
    """The number of elements, written or not."""

def tensor_list_pop_back(input_handle: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The list without its last element, and that element."""

def tensor_list_push_back(input_handle: TensorLike, tensor: TensorLike, *, name: str | None = None) -> Tensor:
    """The list with `tensor` added at its end."""

def tensor_list_reserve(element_shape: TensorLike, num_elements: TensorLike, *, element_dtype: DTypeLike, name: str | None = None) -> Tensor:
    """A list of `num_elements` unwritten elements."""

def tensor_list_resize(input_handle: TensorLike, size: TensorLike, *, name: str | None = None) -> Tensor:
    """The list cut short, or extended with unwritten elements."""

def tensor_list_scatter(tensor: TensorLike, indices: TensorLike, element_shape: TensorLike, num_elements: TensorLike, *, name: str | None = None) -> Tensor:
    """A list with the rows of `tensor` at `indices`: of `num_elements`, or just enough if -1."""

def tensor_list_scatter_into_existing_list(input_handle: TensorLike, tensor: TensorLike, indices: TensorLike, *, name: str | None = None) -> Tensor:
    """The list with the rows of `tensor` at `indices`, extended if it is too short for them."""

def tensor_list_set_item(input_handle: TensorLike, index: TensorLike, item: TensorLike, *, resize_if_index_out_of_bounds: bool = False, name: str | None = None) -> Tensor:
    """The list with `item` at `index`."""

def tensor_list_split(tensor: TensorLike, element_shape: TensorLike, lengths: TensorLike, *, name: str | None = None) -> Tensor:
    """A list of consecutive runs of `lengths` rows of `tensor`."""

def tensor_list_stack(input_handle: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, num_elements: int = -1, name: str | None = None) -> Tensor:
    """All elements, stacked along a new first axis."""

def tile(input: TensorLike, multiples: TensorLike, *, name: str | None = None) -> Tensor:
    """`input` repeated `multiples[i]` times along each axis `i`."""

def transpose(x: TensorLike, perm: TensorLike, *, name: str | None = None) -> Tensor:
    """`x` with its axes reordered: axis `i` of the result is axis `perm[i]` of `x`."""

def unpack(value: TensorLike, *, num: int, axis: int = 0, name: str | None = None) -> tuple[Tensor, ...]:
    """The `num` slices of `value` along `axis`, each without that axis."""

def var_handle_op(*, dtype: DTypeLike, shape: Sequence[int | None] | None, container: str = '', shared_name: str = '', debug_name: str = '', allowed_devices: Sequence[str] = (), name: str | None = None) -> Tensor:
    """A handle to the session's variable of this name, which has no value until it is assigned."""

def var_is_initialized_op(resource: TensorLike, *, name: str | None = None) -> Tensor:
    """Whether the handle is that of a variable that has a value."""

def variable_shape(input: TensorLike, *, out_type: DTypeLike = 'int32', name: str | None = None) -> Tensor:
    """The shape of the variable's value."""

def zeros_like(x: TensorLike, *, name: str | None = None) -> Tensor:
    """Zeros, or empty strings, with the shape and dtype of `x`."""
