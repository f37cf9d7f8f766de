"""The `python` backend, which generates Python code for a region and runs it.

`source` writes one node as a statement. `codegen` joins statements into straight-line code, and
`loop_codegen` into loops and branches. `buffers` decides which arrays they may write over.
`backend` compiles the code, and runs it on the event loop or on a thread.
"""
