"""Each runtime in a process of its own: the time to its first answer, and its peak memory."""

import numpy as np

from benchmarks import contention
from benchmarks.cases import CASES, check_close
from benchmarks.processes import in_new_process
from benchmarks.runtimes import OURS, TF_SESSION, TF_SIGNATURE
from benchmarks.tables import duration, header, row, verdict


async def footprint(cache, names):
    header(
        *("Model", "TensorFlow's first answer", "Ours"),
        *("TensorFlow's peak memory", "Ours", "Goal"),
    )
    are_met = [_compare(name, cache, 1) for name in names]
    are_met += [
        _compare(name, cache, contention.CALLERS) for name in names if name in contention.MODELS
    ]
    return all(are_met)


def _compare(name, cache, callers):
    case = CASES[name]
    ways = [TF_SIGNATURE, TF_SESSION] if case.export(cache).frozen else [TF_SIGNATURE]
    # Ours goes first, so that it is not TensorFlow that waits for files to be read from the disk.
    ours, *peers = (
        in_new_process("model_process", name, cache, way, callers) for way in (OURS, *ways)
    )
    for peer in peers:
        check_close(np.array(ours["output"]), np.array(peer["output"]), case.tolerance, case.title)
    seconds, megabytes = (min(peer[key] for peer in peers) for key in ("seconds", "megabytes"))
    is_met = ours["seconds"] < seconds and ours["megabytes"] < megabytes
    row(
        case.title + (f", {callers} callers" if callers > 1 else ""),
        *(duration(seconds), duration(ours["seconds"])),
        *(f"{megabytes:,.0f} MB", f"{ours['megabytes']:,.0f} MB"),
        verdict("both lower", is_met),
    )
    return is_met
