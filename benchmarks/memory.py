"""Whether weights are held once, and memory is given back after a large run and after a reload."""

from benchmarks.exports import exported
from benchmarks.memory_process import LARGE_RUN_ROWS, RELOADS
from benchmarks.processes import in_new_process
from benchmarks.tables import header, row, verdict

MAX_COPIES = 1.2  # of the weights; the fraction is for the engine and the activations
MAX_GROWTH = 1.2  # of resident memory, to count as flat


async def memory(cache):
    header("Resident memory", "Before", "Peak", "After", "Goal")
    embedding, mlp, wide = (exported(name, cache) for name in ("embedding", "mlp", "wide"))
    weights = _weight_megabytes(embedding)
    are_met = [
        _measure(
            f"loading and running a {weights:,.0f} MB embedding",
            "load_and_run",
            embedding,
            limit_for=lambda before: before + MAX_COPIES * weights,
        ),
        _measure(f"one run of the MLP on {LARGE_RUN_ROWS:,} rows", "large_run", mlp),
        _measure(f"{RELOADS} reloads of a {_weight_megabytes(wide):.0f} MB model", "reload", wide),
    ]
    return all(are_met)


def _measure(title, scenario, export, limit_for=lambda before: MAX_GROWTH * before):
    before, peak, after = in_new_process("memory_process", scenario, export.folder)
    limit = limit_for(before)
    sizes = (f"{each:,.0f} MB" for each in (before, peak, after))
    row(title, *sizes, verdict(f"{limit:,.0f} MB at most", after <= limit))
    return after <= limit


def _weight_megabytes(export):
    files = (export.saved_model / "variables").glob("*.data-*")
    return sum(file.stat().st_size for file in files) / 1e6
