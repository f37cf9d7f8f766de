"""Device names, such as `/job:worker/replica:0/task:1/device:CPU:0`."""

import functools
import re
from typing import NamedTuple

from asyncgraph.errors import InvalidArgumentError

LOCAL_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"

_WORD = r"[A-Za-z][A-Za-z0-9_]*"
_NUMBER = r"[0-9]{1,9}"
_PART = re.compile(
    rf"job:(?:(?P<job>{_WORD})|\*)"
    rf"|replica:(?:(?P<replica>{_NUMBER})|\*)"
    rf"|task:(?:(?P<task>{_NUMBER})|\*)"
    rf"|(?:device:|(?=(?i:cpu|gpu):))(?:(?P<type>{_WORD})|\*)(?::(?:(?P<index>{_NUMBER})|\*))?"
)


class DeviceName(NamedTuple):
    """The parts of a name; `None` where the name leaves one open."""

    job: str | None
    replica: int | None
    task: int | None
    type: str | None
    number: int | None


@functools.lru_cache(maxsize=1024)
def parse_device(name: str) -> DeviceName:
    """Read a full, partial or legacy (`/cpu:0`) name."""
    found: dict[str, str] = {}
    for part in filter(None, name.split("/")):
        match = _PART.fullmatch(part)
        if match is None:
            raise InvalidArgumentError(f"{name!r} is not a device name: cannot read {part!r}")
        found.update((key, text) for key, text in match.groupdict().items() if text)
    replica, task, number = (
        int(found[key]) if key in found else None for key in ("replica", "task", "index")
    )
    device_type = found["type"].upper() if "type" in found else None
    return DeviceName(found.get("job"), replica, task, device_type, number)
