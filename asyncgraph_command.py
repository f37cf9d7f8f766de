"""The start of the `asyncgraph` command. It is outside the package, so as to precede its import."""

import signal


def main() -> None:
    # While importing there is nothing to clean up, and KeyboardInterrupt would only print a
    # traceback, or be mistaken by NumPy for a broken installation.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from asyncgraph import cli

    signal.signal(signal.SIGINT, handler)
    cli.main()
