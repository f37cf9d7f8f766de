"""The event loop that commands run on: uvloop's, where there is one."""

import sys

if sys.platform == "win32":
    from asyncio import run as run_to_end
else:
    from uvloop import run as run_to_end

__all__ = ["run_to_end"]
