"""Real models beside TensorFlow: one caller's time, and then each runtime in a process alone."""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

import asyncgraph as ag
from asyncgraph.session.session import programs_of
from benchmarks import peer
from benchmarks.keras_models import exported
from benchmarks.tables import duration, header, row

# A title, and the least speeds with NumPy and with ONNX Runtime.
GOALS = {
    "mlp": ("MLP 128-256-256-10, 256 rows", 1.2, 1.5),
    "lstm": ("Keras LSTM, 128 units, 64 steps", 1.5, 1.5),
    "encoder": ("4-layer encoder, width 256, 128 tokens", 0.7, 1.1),
    "mobilenet": ("MobileNetV2, 224 x 224", 0.9, 2.5),
    "resnet": ("ResNet-50, 224 x 224", 0.7, 1.1),
}
BACKENDS = ("python", "onnxruntime")
MAX_SAVED_MODEL_TIME = 1.1  # over that of the frozen graph

ROUNDS = 15
SECONDS_PER_TURN = 0.25
PAUSE = 0.15  # for the last runtime's threads to stop spinning
TOLERANCE = 1e-4  # of the largest result


async def models(cache=None, plot=None, names=tuple(GOALS)):
    with tempfile.TemporaryDirectory() as folder:
        exports = {name: exported(name, cache or folder) for name in names}
        speeds, are_met = await _speed_table(exports)
        if plot is not None:
            _plot(speeds, plot)
        return _process_table(exports) and are_met


async def _speed_table(exports):
    header(
        *("Model", "TensorFlow", "NumPy", "Goal", "`onnxruntime`", "Goal"),
        *("ONNX Runtime alone", "SavedModel's time"),
    )
    speeds, are_met = {}, True
    for name, export in exports.items():
        title, *goals = GOALS[name]
        times = await _take_turns(export)
        theirs = min(times["Session"], times["tf.function"], key=statistics.median)
        speeds[title] = [_ratio(theirs, times[backend]) for backend in BACKENDS]
        saved = [_ratio(times["saved", backend], times[backend]) for backend in BACKENDS]
        cells = [title, duration(statistics.median(theirs))]
        for speed, goal in zip(speeds[title], goals, strict=True):
            cells += [f"{speed:.2f}x", f"{goal}x" + ("" if speed >= goal else ", MISSED")]
        cells.append(f"{_ratio(theirs, times['alone']):.2f}x" if "alone" in times else "")
        verdict = "" if max(saved) <= MAX_SAVED_MODEL_TIME else ", MISSED"
        row(*cells, " / ".join(f"{each:.2f}" for each in saved) + verdict)
        are_met &= not any("MISSED" in cell for cell in (*cells, verdict))
    return speeds, are_met


def _ratio(numerators, denominators):
    return statistics.median(a / b for a, b in zip(numerators, denominators, strict=True))


async def _take_turns(export):
    """For each way to run the model, the median time of a call in each round."""
    async with contextlib.AsyncExitStack() as stack:
        calls = await _calls(export, stack)
        expected = await calls["Session"]()
        for name, call in calls.items():
            for _ in range(5):
                limit = TOLERANCE * abs(expected).max()
                np.testing.assert_allclose(await call(), expected, 0, limit, err_msg=str(name))
        await asyncio.sleep(2)  # Plans are being specialised.
        times = {name: [] for name in calls}
        for _ in range(ROUNDS):
            for name, call in calls.items():
                await asyncio.sleep(PAUSE)
                await call()
                marks = [perf_counter()]
                while marks[-1] - marks[0] < SECONDS_PER_TURN:
                    await call()
                    marks.append(perf_counter())
                times[name].append(np.median(np.diff(marks)))
    return times


async def _calls(export, stack):
    feeds, fetch = {export.feed: export.input}, export.fetch
    session = stack.enter_context(contextlib.closing(peer.open_session(export.frozen, True)))
    function = peer.open_function(export.frozen, export.feed, fetch)
    calls = {
        "Session": _blocking(session.run, fetch, feeds),
        "tf.function": _blocking(function, export.input),
    }
    graph = ag.load_graph(export.frozen)
    for backend in BACKENDS:
        ours = await stack.enter_async_context(ag.Session(graph, backend=backend))
        model = await stack.enter_async_context(ag.SavedModel(export.saved_model, backend=backend))
        calls[backend] = lambda ours=ours: ours.run(fetch, feeds)
        calls["saved", backend] = lambda model=model: _only_output(model, export.input)
    programs = [each.program for each in (await programs_of(ours, fetch, feeds)).values()]
    if len(programs) == 1 and hasattr(programs[0], "session"):  # It has the whole model.
        alone, given = programs[0].session, programs[0].feeds([export.input])
        calls["alone"] = _blocking(lambda: alone.run(None, given)[0])
    return calls


def _blocking(function, *arguments):
    async def call():
        return function(*arguments)

    return call


async def _only_output(model, value):
    (output,) = (await model.run({"x": value})).values()
    return output


def _process_table(exports):
    """Each cell has TensorFlow's figure, and then each backend's."""
    header("Model", "First answer, s", "Peak memory, MB", "Calls a second", "Lag, ms")
    are_met = True
    for name, export in exports.items():
        results = [_in_new_process(export, runtime) for runtime in ("tensorflow", *BACKENDS)]
        cells = [
            " / ".join(f"{result[key] * scale:,.{digits}f}" for result in results)
            for key, scale, digits in [
                ("first", 1, 1),
                ("memory", 1e-6, 0),
                ("rate", 1, 0 if results[0]["rate"] > 30 else 1),
                ("lag", 1e3, 1),
            ]
        ]
        if max(result["memory"] for result in results) > results[0]["memory"]:
            cells[1], are_met = f"{cells[1]}, MISSED", False
        row(GOALS[name][0], *cells)
    return are_met


def _in_new_process(export, runtime):
    command = [sys.executable, "-m", "benchmarks.model_process", runtime, export.folder]
    root = Path(__file__).resolve().parents[1]
    return json.loads(subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL))


def _plot(speeds, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 3.6), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(speeds))
    for index, (label, colour) in enumerate([("NumPy", "#3b6ea8"), ("onnxruntime", "#e08a2e")]):
        values = [pair[index] for pair in speeds.values()]
        bars = axes.barh(places + 0.38 * (index - 0.5), values, 0.38, label=label, color=colour)
        axes.bar_label(bars, fmt="%.2fx", padding=3)
    axes.axvline(1, color="grey", linestyle=":", zorder=0)
    axes.set(yticks=places, yticklabels=list(speeds), xlabel="TensorFlow's time over ours")
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
