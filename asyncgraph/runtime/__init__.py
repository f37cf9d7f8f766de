"""Running a planned graph on an event loop.

Start with `executor`. It builds on the rest, which knows nothing of runs:

- `session_resources`: what a session's runs share, among it the `pools` and the `programs`.
- `rendezvous`: the channels of Send and Recv.
- `time_slice` and `event_loop`: sharing the event loop, timers and shielded waits.
- `memory_budget`, `run_memory` and `machine`: the bounds on memory, and what the container has.
- `measuring`: filling in a `RunMetadata`.
"""
