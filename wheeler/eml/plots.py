"""The experiment's figures. What is not finite is marked in words, never drawn as a number."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from wheeler.eml.protocol import SUCCESS_LOSS
from wheeler.eml.results import Sweep, TrainingRun
from wheeler.forms import Array

BLUE, RED, GREY = "#1f5fa8", "#b3382c", "#666666"


def loss_curve(run: TrainingRun) -> Figure:
    title = f"{_short(run.target)} at depth {run.depth}, seed {run.seed}"
    figure, axes = _figure(title, "Step", "Mean squared error", width=8)
    if run.first_nonfinite == 0:
        axes.text(0.5, 0.5, run.outcome, transform=axes.transAxes, ha="center", color=RED)
        axes.set(xticks=[], yticks=[])
        return figure
    axes.plot(_log10(run.losses), color=BLUE, marker="o", markersize=4, markevery=[0])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if run.first_nonfinite:
        axes.axvline(run.first_nonfinite, color=RED, label=f"NaN/Inf from step {run.first_nonfinite}")
    _finish_loss_axis(axes)
    return figure


def sweep_figures(sweep: Sweep) -> dict[str, Figure]:
    """The three plots against depth, by file name."""
    return {
        "success-rate": _rate(sweep, "Success rate", [row.success_rate for row in sweep.depths], BLUE),
        "final-loss": _final_loss(sweep),
        "nonfinite-rate": _rate(sweep, "NaN/Inf rate", [row.nonfinite_rate for row in sweep.depths], RED),
    }


def _rate(sweep: Sweep, title: str, rates: list[float], colour: str) -> Figure:
    figure, axes = _against_depth(sweep, title, "Share of runs")
    axes.plot([row.depth for row in sweep.depths], rates, "o-", color=colour)
    axes.set_ylim(-0.05, 1.05)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _final_loss(sweep: Sweep) -> Figure:
    figure, axes = _against_depth(sweep, "Final loss", "Mean squared error (finite runs)")
    depths = [row.depth for row in sweep.depths]
    mean, std = np.array([(row.mean_loss, row.std_loss) for row in sweep.depths], dtype=float).T
    axes.plot(depths, _log10(mean), "o-", color=BLUE, label="mean")
    # Where the deviation exceeds the mean, the band runs off the bottom of a logarithmic axis.
    floor = np.nanmin([SUCCESS_LOSS, *mean]) / 1e3
    low, high = _log10(np.maximum(mean - std, floor)), _log10(mean + std)
    axes.fill_between(depths, low, high, color=BLUE, alpha=0.2, linewidth=0, label="± std")
    runs = [run for row in sweep.depths for run in row.runs]
    finals = _log10(tuple(run.final_loss for run in runs))
    axes.plot([run.depth for run in runs], finals, "_", color="black", markersize=9, label="one run")
    axes.set_ylim(bottom=np.log10(floor))
    _finish_loss_axis(axes)
    return figure


def _against_depth(sweep: Sweep, title: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, axes = _figure(f"{title} for {_short(sweep.target)}", "Depth", ylabel, width=4.6)
    depths = [row.depth for row in sweep.depths]
    axes.set(xticks=depths, xlim=(depths[0] - 0.5, depths[-1] + 0.5))
    upright = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "center", "va": "center"}
    for depth in (row.depth for row in sweep.depths if row.mean_loss is None):
        axes.axvspan(depth - 0.45, depth + 0.45, color=RED, alpha=0.07, linewidth=0)
        axes.text(depth, 0.5, "no finite run", color=RED).set(**upright)
    return figure, axes


def _short(target: str) -> str:
    return target if len(target) <= 24 else target[:21] + "..."


def _figure(title: str, xlabel: str, ylabel: str, width: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.6), dpi=150, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _log10(losses: Array | tuple[float, ...]) -> Array:
    """Drawn on a linear axis, since Matplotlib's logarithmic one overflows at 1e308. Zero becomes 1e-32."""
    return np.log10(np.maximum(losses, np.finfo(float).eps ** 2))


def _finish_loss_axis(axes: Axes) -> None:
    axes.axhline(np.log10(SUCCESS_LOSS), color=GREY, linestyle="--", linewidth=1, label="success threshold")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter("$10^{{{x:g}}}$")
    axes.figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=7.5, columnspacing=1)
