"""The models' speeds, as bars."""

import numpy as np

SERIES = [("default options", "#e08a2e"), ('backend="python"', "#3b6ea8")]


def plot_speeds(speeds, path):
    """`speeds` has a figure for each of `SERIES`, by the model's title."""
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.42 * len(speeds)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(speeds))
    for index, (label, colour) in enumerate(SERIES):
        values = [pair[index] for pair in speeds.values()]
        bars = axes.barh(places + 0.4 * (index - 0.5), values, 0.4, label=label, color=colour)
        axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=9)
    axes.axvline(1, color="grey", linestyle=":", zorder=0)
    titles = [title.replace("`", "") for title in speeds]
    axes.set(yticks=places, yticklabels=titles, xlabel="TensorFlow's time over ours")
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
