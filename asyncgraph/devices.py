"""Device names, such as `/job:worker/replica:0/task:1/device:CPU:0`."""

import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from asyncgraph.errors import InvalidArgumentError

LOCAL_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
MAX_DEVICES = 1024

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

    def __str__(self) -> str:
        place = zip(("job", "replica", "task"), self, strict=False)
        text = "".join(f"/{key}:{part}" for key, part in place if part is not None)
        if self.type is None and self.number is None:
            return text
        return f"{text}/device:{self.type or '*'}:{'*' if self.number is None else self.number}"

    def is_compatible(self, other: "DeviceName") -> bool:
        """Whether one device could answer to both."""
        return all(a == b or a is None or b is None for a, b in zip(self, other, strict=True))

    def completed_by(self, other: "DeviceName") -> "DeviceName":
        parts: list[Any] = [b if a is None else a for a, b in zip(self, other, strict=True)]
        return DeviceName(*parts)


ANY_DEVICE = DeviceName(None, None, None, None, None)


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


def full_device_names(devices: int | Iterable[str]) -> tuple[str, ...]:
    """Those of this many local CPUs, or these names with what they leave open from `LOCAL_CPU`."""
    if isinstance(devices, int):
        if not 1 <= devices <= MAX_DEVICES:
            raise InvalidArgumentError(f"there can be 1 to {MAX_DEVICES} devices, not {devices}")
        devices = [f"/CPU:{number}" for number in range(devices)]
    given = [devices] if isinstance(devices, str) else list(devices)
    if not given or not all(isinstance(name, str) for name in given):
        raise InvalidArgumentError(f"{given!r} is not a list of device names")
    names = [str(parse_device(name).completed_by(parse_device(LOCAL_CPU))) for name in given]
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"{given!r} names a device twice")
    return tuple(names)
