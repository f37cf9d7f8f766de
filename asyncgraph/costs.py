"""The thresholds that decide where work runs, and the overheads that are weighed against it.

A cost is an estimate in nanoseconds, made from shapes. Each op declares its own.
"""

from typing import Final

# The event loop, or a thread

SLICE_SECONDS: Final = 0.001  # of each iteration of an event loop, for all its runs together
HEAVY: Final = 300_000.0  # Above this, work goes to a thread. Getting there costs a fraction of it.
# While no other run is active, heavy arithmetic up to this stays on the loop. A thread would make
# it about a third slower, and no other run would gain from the free core.
MAX_INLINE_WHEN_ALONE: Final = 2e6
MAX_INLINE_WORK: Final = 100_000  # of `values.conversion_work`, at a few nanoseconds a unit
MAX_INLINE_MESSAGE_BYTES: Final = 1 << 17  # to parse or write, which takes a millisecond or two
SMALL_BYTES: Final = 1 << 20  # Less memory is not counted, so a limit costs a small run no time.

# Generated code

NEGLIGIBLE: Final = 1500.0  # A whole piece of such nodes is still not heavy.
LOOP_STATEMENT: Final = 100.0  # one statement of a compiled loop, beside its work on elements
LOOP_ROUND: Final = 100_000.0  # the work of a compiled loop between two yields
LEAST_ANNOUNCED: Final = 20_000.0  # Cheaper segments of a loop are left to the round's own yield.
LOOP_THREAD_SECONDS: Final = 0.02  # for which a loop keeps a thread before others get their turn
MAX_HOISTED: Final = 1e8  # Work moved out of a loop or branch is wasted if that does not run.

# NumPy, or another engine

NODE_OVERHEAD: Final = 200.0  # what any backend saves on a node, beside its work on elements
NUMPY_CALLS: Final = 3000.0  # for a heavy op, and for the few light ones around it
INTENSE_PER_ELEMENT: Final = 2.0  # as for `exp`. Cheaper ops only wait for memory, in any engine.
ONNX_SPEEDUPS: Final = (1.25, 2.5)  # over the estimate for NumPy, with one thread and with more
ONNX_COMPILING: Final = 50_000.0  # for each node
ONNX_CHECKING: Final = 20_000.0  # applying one node's rules to new shapes

# One thread, or several

# OpenBLAS shares a product out from half a million multiplications, which cost this much beside
# reading its operands.
LEAST_THREADED_PRODUCT: Final = 15_000.0
READING_PER_ELEMENT: Final = 0.2
# Threads meet at each step of a recurrent layer. For cheaper steps that gains little on an idle
# machine, and makes a busy one many times slower.
LEAST_THREADED_STEP: Final = 100_000.0
