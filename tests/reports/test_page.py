import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.errors import InputError


def test_the_page_stands_alone_in_a_browser(cli, found, tmp_path, browser_page):
    done = cli("report", found.run.path, "--out", "page.html", "--figures", "figures")
    assert (done.returncode, done.stdout) == (0, "page.html\n")
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(url := (tmp_path / "page.html").as_uri())
    assert requests == [url]
    assert browser_page.locator("script").count() == 0
    assert str(found.run.path) not in browser_page.content()

    top, bottom = (part.bounding_box() for part in browser_page.locator(".law mfrac > *").all())
    assert top["y"] + top["height"] <= bottom["y"]
    names = {"curves", "residuals", "constants", "held-out", "front", "map"}
    assert browser_page.locator("figure .whole > svg").count() == len(names)
    for name in names:
        assert ET.parse(tmp_path / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    browser_page.set_viewport_size({"width": 400, "height": 800})
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 400


def test_fit_makes_the_page_too(cli, kinetics, tmp_path):
    kinetics.to_csv(tmp_path / "data.csv", index=False)
    command = ["fit", "data.csv", "--form", "a*x", "--jobs", 1, "--report"]
    assert cli(*command, "data.csv").returncode == 2
    assert cli(*command, "fit.html").returncode == 0
    assert "prediction band" in (tmp_path / "fit.html").read_text()


def test_a_contest_has_a_page_with_its_failures_mapped(contested, tmp_path):
    assert "tolerate:2" in wheeler.report(contested, tmp_path / "page.html").read_text()
    assert [panel.get_title("left") for panel in contested.plot("at-stake").axes] == ["g3", "g7"]
    [crosses] = contested.plot("map").axes[0].lines
    assert set(crosses.get_xdata()) == {3.5, 7.5}
    with pytest.raises(InputError, match="contested"):
        contested.plot()


def test_the_page_records_how_its_winner_was_chosen(contested, tmp_path):
    page = wheeler.report(contested, tmp_path / "page.html", select="score", failed_groups="tolerate:2")
    settings = re.findall(r'"Setting"[^>]*>([^<]*)</td>\s*<td[^>]*>([^<]*)', page.read_text())
    assert {("Select", "score"), ("Failed groups", "tolerate:2")} <= set(settings)


def test_a_fit_names_a_group_of_pure_noise(fit, kinetics):
    noise = kinetics[:15].assign(group="noise", y=np.random.default_rng(0).normal(2, 1, 15))
    assert "far worse than the rest: noise." in str(fit(pd.concat([kinetics, noise]), "a*x/(b + x)"))
    assert "far worse" not in str(fit(kinetics, "a*x/(b + x)"))


def test_a_panel_has_the_data_the_curve_and_both_bands(found, kinetics):
    [panel] = found.plot(groups=["g1"]).axes
    rows = kinetics[kinetics.group == "g1"]
    curve, points = panel.lines
    assert (points.get_xydata() == rows[["x", "y"]].to_numpy()).all()
    assert np.interp(rows.x, *curve.get_data()) == pytest.approx(found.predict(rows).to_numpy())
    assert len(panel.collections) == 2


def test_many_groups_are_a_stated_sample(fit, grouped, tmp_path):
    result = fit(grouped("a*x", {"x": (1, 2)}, {"a": (1, 2)}, groups=2000, rows=3), "a*x")
    page = result.report(tmp_path / "page.html").read_text()
    assert "24 of 2,000 groups" in page
    assert result.constants.score.idxmin() in page
    assert len(page) < 1_500_000


def test_several_inputs_are_sliced(fit, grouped):
    table = grouped("a*u*v/w", dict.fromkeys("uvw", (1, 3)), {"a": (1, 2)}, groups=2, rows=900)
    panels = fit(table, "a*u*v/w").plot("slices").axes
    assert [panel.get_xlabel() for panel in panels[3:]] == ["u", "v", "w"]
    curve, points = panels[2].lines
    assert len(points.get_xdata()) == 400
    assert points.get_ydata() == pytest.approx(np.interp(points.get_xdata(), *curve.get_data()), abs=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("form", "rows"), [("a + 0*x", 15), ("a*b*x", 15), ("a + b*x", 1), ("a*log(-x)", 15)]
)
def test_flat_undetermined_and_failed_fits_have_pages(fit, kinetics, tmp_path, form, rows):
    result = fit(kinetics[:30].assign(y=2.0).groupby("group").head(rows), form)
    assert "<figure>" in result.report(tmp_path / "page.html").read_text()


def test_a_notebook_gets_a_typeset_law_and_pictures(found):
    assert "<mfrac>" in found._repr_html_()
    assert found.plot("front")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Did you mean 'residuals'"):
        found.plot("residual")


def test_a_mistyped_keyword_of_a_report_gets_a_suggestion(found):
    with pytest.raises(wheeler.InputError, match="Did you mean 'color_by'"):
        wheeler.report(found.run.path, colour_by="x")
