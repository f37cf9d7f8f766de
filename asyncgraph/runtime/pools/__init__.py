"""The threads and processes that keep heavy work off the event loop.

Read `threads`, then `thread_budget`, which shares the cores with BLAS, and `exiting`. The pool in
`processes` runs a `worker_process` for each of its slots. Values pass between the two by `pickling`
and `shared_arrays`, and exceptions by `remote_errors`. `thread_stacks` tells which node a thread is
busy with.
"""
