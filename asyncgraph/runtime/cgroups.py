"""The limits of the Linux control groups that this process is in, as a container sets them."""

from collections.abc import Iterator, Sequence
from pathlib import Path


def limits_of(
    controller: str, version_1: Sequence[str], version_2: Sequence[str], root: Path
) -> Iterator[list[int]]:
    """The numbers in these files, for each of the process's groups and those above that has any."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines() or ["0::/", f"1:{controller}:/"]:
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        folder, names = (mount / controller, version_1) if controllers else (mount, version_2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            words = [word for name in names for word in _read(folder / level / name).split()]
            # No limit is spelled "max" or "-1".
            if words and all(word.isdecimal() and int(word) for word in words):
                yield list(map(int, words))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
