import io
import logging

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from scipy import stats
from typer.testing import CliRunner

import wheeler
from wheeler.cli import app
from wheeler.errors import InputError
from wheeler.reports.figures.lettering import add_fonts, distinct
from wheeler.reports.figures.scales import calls_for_log

HILL = "low + (high - low)/(1 + (dose/mid)**slope)"
DOSES = [0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def doses():
    table = pd.read_csv("docs/examples/doses.csv")
    return table.assign(series=table.compound.map({"A": "_parent", "B": "$analogue$", "C": "$analogue$"}))


@pytest.fixture(scope="module")
def hill(fit, doses):
    return fit(doses, HILL, target="response", group_by="compound")


def curves_in(panel):
    return [line for line in panel.lines if len(line.get_xdata()) > 200 and line.get_linestyle() != "None"]


def tick_labels(axis):
    axis.figure.draw_without_rendering()
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize(
    ("x", "is_log"),
    [
        (DOSES, True),
        ([0, 0.94, 1.88, 3.75, 7.5, 15, 30], True),
        (np.geomspace(1e-10, 3e-5, 12), True),
        ([0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37], False),  # Times of blood samples.
        (np.linspace(0, 1000, 1001), False),
        ([-1, *DOSES], False),
        ([0, 1e6], False),
    ],
)
def test_the_design_decides_the_axis(x, is_log):
    assert calls_for_log([np.array(x, float)]) == is_log


def test_the_control_stands_apart_with_the_value_of_the_law_at_zero(hill):
    [panel] = hill.plot(groups="A").axes
    assert panel.get_xscale() == "log"
    assert tick_labels(panel.xaxis) == ["0", "1", "10", "100", "1000", "10000"]
    places, zero = panel.containers[0].lines[0].get_xdata(), panel.get_xticks()[0]
    assert list(places) == [zero, *DOSES[1:]]
    assert panel.get_xlim()[0] < zero < 0.2
    x, y = curves_in(panel)[0].get_data()
    assert x[0] < zero < x[1] and np.isnan(x[2])
    assert y[:2] == pytest.approx(hill.constants.high["A"])


def test_residuals_and_midpoints_are_logarithmic_too_unless_overruled(hill):
    assert [panel.get_xscale() for panel in hill.plot("residuals").axes] == ["linear", "log", "linear"]
    scales = {panel.get_title("left"): panel.get_xscale() for panel in hill.plot("constants").axes}
    assert (scales["mid"], scales["high"]) == ("log", "linear")
    for kind in ("curves", "residuals", "constants"):
        assert {panel.get_xscale() for panel in hill.plot(kind, log_axes="none").axes} == {"linear"}
    figure = hill.plot(log_axes="y", groups="A")
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("linear", "log")
    assert "cannot hold are left out" in figure.caption


def test_a_power_law_is_straight_and_its_band_does_not_set_the_axis(fit):
    x = np.geomspace(0.01, 1e4, 40)
    y = 3 * x**0.75 * np.random.default_rng(0).lognormal(0, 0.7, 40)
    [panel] = fit(pd.DataFrame({"group": "g", "x": x, "y": y}), "a*x**b").plot().axes
    assert (panel.get_xscale(), panel.get_yscale()) == ("log", "log")
    assert y.min() / 5 < panel.get_ylim()[0] < y.min() < y.max() < panel.get_ylim()[1] < 5 * y.max()


@pytest.mark.parametrize(
    ("kind", "factor", "words"),
    [(None, 1 / 2, "standard error"), ("sd", 1, "deviation"), ("ci", stats.t.ppf(0.975, 3) / 2, "intervals")],
)
def test_replicates_are_means_with_their_errors(hill, doses, kind, factor, words):
    figure, rows = (
        hill.plot(groups="B", replicates=kind),
        doses[doses.compound == "B"].groupby("dose").response,
    )
    means, _, [bars] = figure.axes[0].containers[0].lines
    assert list(means.get_ydata()) == pytest.approx(rows.mean().tolist())
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx(list(factor * rows.std()))
    assert words in figure.caption


def test_rows_that_differ_in_another_input_are_no_replicates(fit, doses):
    table = doses.assign(plate=np.arange(len(doses)) % 4)
    result = fit(table, HILL, target="response", group_by="compound", inputs="dose,plate")
    assert "means" not in result.plot().caption
    assert result.plot("residuals").axes[2].get_xlabel() == "plate, not in the law"


def test_groups_are_overlaid_and_coloured_by_a_column(hill):
    figure = hill.plot(overlay=True)
    assert len({line.get_color() for line in curves_in(*figure.axes)}) == 3
    assert [text.get_text() for text in figure.legends[0].texts] == ["A", "B", "C"]
    figure = hill.plot(color_by="series")
    a, b, c = (line.get_color() for line in curves_in(*figure.axes))
    assert a != b == c
    assert {"_parent", "$analogue$"} <= set(svg_texts(figure))


def svg_texts(figure):
    return [part.partition(">")[2].partition("<")[0] for part in figure.render("svg").decode().split("<text")]


def test_colouring_rows_leaves_the_axis_and_the_curve(hill):
    [panel] = hill.plot(color_by="dose", groups="A").axes
    assert (panel.get_xscale(), len(curves_in(panel))) == ("log", 1)


def test_trajectories_are_overlaid_too(fit):
    t = np.tile(np.linspace(0, 3, 8), 3)
    table = pd.DataFrame({"group": np.repeat([*"pqr"], 8), "diet": np.repeat([*"uuv"], 8), "t": t})
    result = fit(table.assign(y=np.exp(-t) + 0.01 * np.sin(range(24))), "y' = -k*y", over="t")
    p, q, r = (line.get_color() for line in curves_in(*result.plot(color_by="diet").axes))
    assert p == q != r


def test_a_second_input_with_few_levels_gets_a_curve_at_each(fit):
    s, i = (each.ravel() for each in np.meshgrid(np.arange(1.0, 9), [0.0, 2, 6]))
    table = pd.DataFrame({"group": "g", "s": s, "i": i, "y": 10 * s / (3 * (1 + i / 2) + s)})
    [panel] = fit(table, "v*s/(k*(1 + i/ki) + s)").plot().axes
    assert [line.get_ydata()[-1] for line in curves_in(panel)] == pytest.approx([80 / 11, 80 / 14, 80 / 20])


def test_a_law_with_a_dose_for_each_group_runs_along_time(fit):
    law = "Dose*a*(exp(-b*Time) - exp(-c*Time))"
    result = fit("docs/examples/theophylline.csv", law, target="conc", group_by="Subject")
    assert result.plot().get_supxlabel() == "Time"
    panel, bar = result.plot(color_by="Wt").axes
    assert (len(curves_in(panel)), bar.get_ylabel()) == (12, "Wt")


def test_a_comparison_draws_each_form_on_the_same_data(doses):
    forms = ["high/(1 + dose/mid)", HILL]
    figure = wheeler.compare(doses, forms, target="response", group_by="compound", jobs=1).plot()
    assert [text.get_text() for text in figure.legends[0].texts] == forms[::-1]
    assert [len(curves_in(panel)) for panel in figure.axes] == [2, 2, 2]


def test_censored_rows_are_marked_and_never_averaged(fit):
    y = ["8", "8.2", "4.1", "3.9", "2", "2.1", "1.1", "<1", "<1", "<1"]
    figure = fit(pd.DataFrame({"group": "g", "x": np.repeat(range(5), 2), "y": y}), "a*exp(-b*x)").plot()
    [triangles] = [line for line in figure.axes[0].lines if line.get_marker() == "v"]
    assert triangles.get_xydata().tolist() == [[3, 1], [4, 1], [4, 1]]
    assert list(figure.axes[0].containers[0].lines[0].get_xdata()) == [0, 1, 2]


def test_captions_name_only_what_is_drawn(fit, grouped):
    table = grouped("a*x", {"x": (1, 2)}, {"a": (1, 2)}, groups=1, rows=90).assign(s=0.1)
    figure = fit(table, "a*x", sigma="s").plot()
    assert "Bars are one sigma" in figure.caption and "prediction" not in figure.caption
    assert len(figure.axes[0].collections[-1].get_segments()) == 90
    assert fit(table, "a*log(-x)").plot().caption.endswith("only the data is drawn.")
    assert "band" not in fit(table[:2], "a*x + b").plot().caption


@pytest.mark.parametrize("middle", ["", "and with many more words after it, all of them the same"])
def test_long_labels_stay_distinct(middle):
    labels = [f"A cohort with a long name, at site {site} {middle}" for site in "AB"]
    first, second = distinct(labels, 20)
    assert "A" in first[1:] and "B" in second and len(first) <= 20


def test_spaces_stay_as_typed_and_fonts_are_found(fit, kinetics, caplog):
    labels = {"g0": "10\xa0mg/kg", "g1": "a\u3000b", "g2": "\u2623", "g3": "\U00013000"}
    result = fit(kinetics.assign(group=kinetics.group.replace(labels)), "a*x")
    assert all(label in str(result) for label in labels.values())
    assert set(labels.values()) <= set(svg_texts(result.plot()))
    assert not add_fonts([Text(text="\u2623", family="cmr10")])  # Matplotlib brings DejaVu, which has it.
    if add_fonts([Text(text=labels["g3"])]):
        with caplog.at_level(logging.WARNING, "wheeler"):
            result.plot(groups=labels["g3"]).render("pdf")
        assert "No installed font has" in caplog.text


def test_one_figure_is_saved_at_its_size(hill, tmp_path):
    for format, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        hill.plot(out=(path := tmp_path / f"a.{format}"), size="101.6x50.8", overlay=True, x_label="$5 or $6")
        assert path.read_bytes().startswith(start)
    assert imread(io.BytesIO((tmp_path / "a.png").read_bytes())).shape[:2] == (600, 1200)
    assert ">$5 or $6<" in (tmp_path / "a.svg").read_text()


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_fit_and_best_save_figures_without_a_report(found, kinetics, tmp_path):
    kinetics[:15].to_csv(data := tmp_path / "data.csv", index=False)
    assert run("fit", data, "--form", "a*x", "--jobs", 1, "--figures", tmp_path / "all").exit_code == 0
    assert {path.name for path in (tmp_path / "all").glob("curves.*")} == {
        "curves.png",
        "curves.svg",
        "curves.pdf",
    }
    done = run("best", found.run.path, "--plot", tmp_path / "a.svg", "--overlay", "--y-label", "Rate")
    assert "Its caption: The data and the fitted law." in done.output
    assert ">Rate<" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--plot data.csv", "must end in .png"),
        ("--plot a.png --log-axes z", "Use x, y, xy or none"),
        ("--plot a.png --size 9", "as in 89x60"),
        ("--overlay", "Add --plot"),
        ("--plot-kind residuals", "Add --plot"),
    ],
)
def test_a_mistake_is_refused_before_the_fit(words, message):
    assert message in str(run("fit", "absent.csv", "--form", "a*x", *words.split()).exception)


def test_a_wrong_column_or_keyword_is_named(hill):
    with pytest.raises(InputError, match="Did you mean 'series'"):
        hill.plot(color_by="serie")
    with pytest.raises(InputError, match="Did you mean 'color_by'"):
        hill.plot(colour_by="series")


def test_the_front_claims_no_sample_when_it_leaves_out_only_lines_under_an_earlier_noise(search, grouped):
    table = grouped("a*exp(-b*x)", {"x": (0, 6)}, {"a": (2, 9), "b": (0.5, 1.2)}, noise=0)
    table["y"] *= 1 + np.random.default_rng(0).normal(0, 0.04, len(table))
    result = search(table, "a*exp(-b*x)")
    assert sum(entry.is_baseline for entry in result.entries) > 1
    assert "at random" not in result.plot("front").caption


def test_one_group_may_be_named_by_a_number(fit, kinetics):
    result = fit(kinetics.assign(group=kinetics.group.str[1:].astype(int)), "a*x")
    assert [panel.get_title("left") for panel in result.plot(groups=3).axes] == ["group 3"]
