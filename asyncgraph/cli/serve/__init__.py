"""`asyncgraph serve`.

`flags` lists its options, and `arguments` reads them as TensorFlow Serving would. `configuration`
makes a server of them, with the models that `targets` finds, and `process` runs it, with `logs`.
Only `flags` and `arguments` can be imported without the extra `serve`.
"""

import os
from typing import Any

from typer.core import TyperCommand

from asyncgraph.cli.serve.arguments import read_arguments
from asyncgraph.errors import UnimplementedError


class ServeCommand(TyperCommand):
    """Its callback is the class `Flags`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.obj = arguments = read_arguments(args, self.get_params(ctx))
        return super().parse_args(ctx, arguments.words)

    def invoke(self, ctx: Any) -> None:
        os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # Its lines bypass our log.
        try:
            from asyncgraph.cli.serve.process import serve
        except ModuleNotFoundError as error:
            raise UnimplementedError(str(error)) from None
        serve(super().invoke(ctx), ctx.obj)
