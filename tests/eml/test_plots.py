import io
import math

import pytest

from wheeler.eml.plots import loss_curve, sweep_figures
from wheeler.eml.results import DepthSummary, Sweep, TrainingRun


def depth_ending_in(depth, *finals):
    return DepthSummary.of(
        [TrainingRun("x", depth, seed, (1.0, final), "x", 1.0) for seed, final in enumerate(finals)]
    )


def words(figure):
    figure.savefig(io.BytesIO())
    return [(text.get_position()[0], text.get_text()) for text in figure.axes[0].texts]


def test_statistics_are_of_the_finite_runs_and_rates_are_of_all():
    depth = depth_ending_in(3, 0.0, 2e300, math.inf, math.nan)
    assert (depth.success_rate, depth.nonfinite_rate) == (0.25, 0.5)
    assert (depth.mean_loss, depth.std_loss) == (1e300, 1e300)
    assert depth.row()["From step"] == "1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("finals", "marked"), [((0.0, 1e308), [3]), ((math.inf,), [2, 3])])
def test_a_depth_with_no_finite_run_says_so_in_every_plot(finals, marked):
    figures = sweep_figures(Sweep("x", 1, (depth_ending_in(2, *finals), depth_ending_in(3, math.nan))))
    assert len(figures) == 3
    for figure in figures.values():
        assert words(figure) == [(depth, "no finite run") for depth in marked]
    assert math.isnan(figures["final-loss"].axes[0].lines[0].get_ydata()[1])


def test_a_loss_curve_says_when_it_stopped_being_finite():
    assert "before the first step" in words(loss_curve(TrainingRun("x", 4, 0, (math.nan,), "x", 1.0)))[0][1]
    legend = loss_curve(TrainingRun("x", 3, 0, (5.0, 1e200, math.inf), "x", 1.0)).legends[0]
    assert "NaN/Inf from step 2" in [text.get_text() for text in legend.texts]
