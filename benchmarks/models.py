"""One caller's time on real models, beside TensorFlow's and OpenVINO's."""

from statistics import median

from benchmarks.cases import CASES
from benchmarks.plot import plot_speeds
from benchmarks.rounds import median_times, quickest, ratio
from benchmarks.runtimes import OPENVINO, OURS, OURS_FROZEN, OURS_IN_PYTHON, tensorflow_ways
from benchmarks.tables import duration, header, row, verdict

# The least speeds against TensorFlow. The other cases are only reported.
GOALS = {
    "mlp": 1.6,
    "lstm": 4,
    "gru": 4,
    "encoder": 1.6,
    "minilm_1x12": 1.6,
    "minilm_1x128": 1.6,
    "minilm_8x48": 1.6,
    "mobilenet": 2.5,
    "resnet": 1.25,
    "distilgpt2": 1.5,
    "half": 1,
}
OPENVINO_GOALS = {"encoder": 0.9, "mobilenet": 0.9, "resnet": 0.9}
MAX_SAVED_MODEL_TIME = 1.1  # over that of the frozen graph


async def models(cache, names, plot=None):
    header(
        *("Model", "TensorFlow", "asyncgraph", "Speed", "Goal"),
        *('`backend="python"`', "SavedModel's time"),
    )
    speeds, are_met = {}, True
    for name in names:
        case = CASES[name]
        export = case.export(cache)
        peers = tensorflow_ways(export)
        ways = [*peers, OURS, OURS_IN_PYTHON, *([OURS_FROZEN] if export.frozen else [])]
        times = await median_times(case, export, ways)
        theirs, ours = times[quickest(times, peers)], times[OURS]
        speed, in_python = ratio(theirs, ours), ratio(theirs, times[OURS_IN_PYTHON])
        speeds[case.title] = speed, in_python
        goal = saved_model_time = ""
        if name in GOALS:
            is_met = speed >= GOALS[name]
            goal = verdict(f"{GOALS[name]}x", is_met)
            are_met &= is_met
        if export.frozen:
            over_frozen = ratio(ours, times[OURS_FROZEN])
            is_met = over_frozen <= MAX_SAVED_MODEL_TIME
            saved_model_time = verdict(f"{over_frozen:.2f}", is_met)
            are_met &= is_met
        durations = duration(median(theirs)), duration(median(ours))
        row(case.title, *durations, f"{speed:.2f}x", goal, f"{in_python:.2f}x", saved_model_time)
    if plot is not None:
        plot_speeds(speeds, plot)
    return are_met


async def openvino(cache, names):
    header("Model", "OpenVINO, float32", "asyncgraph", "Speed", "Goal")
    are_met = True
    for name in (name for name in names if name in OPENVINO_GOALS):
        case, goal = CASES[name], OPENVINO_GOALS[name]
        times = await median_times(case, case.export(cache), [OPENVINO, OURS])
        speed = ratio(times[OPENVINO], times[OURS])
        durations = duration(median(times[OPENVINO])), duration(median(times[OURS]))
        row(case.title, *durations, f"{speed:.2f}x", verdict(f"{goal}x", speed >= goal))
        are_met &= speed >= goal
    return are_met
