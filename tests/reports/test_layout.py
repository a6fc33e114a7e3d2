"""The page in Chromium: on a desk, on paper and on a phone."""

import numpy as np
import pandas as pd
import pytest

from wheeler.reports.blocks import Estimate

LONG = "Patient cohort with a very long descriptive name, treated at site "
LAW = "A1*exp(-alpha*t) + A2*exp(-beta*t) + A3*exp(-gamma*t)"
A4_TEXT = 672  # Pixels between the page's margins.
MEDIA = [("screen", 1280), ("screen", 770), ("print", A4_TEXT), ("screen", 390), ("screen", 320)]

# What is cut off or scrolled out of sight, and the least size of text, in tables and formulas.
MEASURE = """() => {
  const shown = [...document.querySelectorAll("td, .law math, .law code")].filter(e => e.checkVisibility());
  const outside = e => {
    const range = document.createRange(), frame = e.closest(".wide").getBoundingClientRect();
    range.selectNodeContents(e);
    return [...range.getClientRects()].some(box => box.left < frame.left - 1 || box.right > frame.right + 1);
  };
  return {
    cut: shown.filter(outside).map(e => e.textContent),
    hidden: [...document.querySelectorAll("td")].filter(e => e.textContent && !e.checkVisibility()).length,
    smallest: Math.min(...shown.map(e => parseFloat(getComputedStyle(e).fontSize))),
    width: document.documentElement.scrollWidth,
  };
}"""
# Pixels to the point in each drawing that is seen. Their smallest text is of 7 or 8 points.
SCALES = """() => [...document.querySelectorAll("figure svg")]
  .filter(svg => svg.checkVisibility() && svg.parentElement.clientWidth)
  .map(svg => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width)"""


@pytest.fixture(scope="module")
def six(fit):
    """Six constants of awkward sizes, some of which the last two groups cannot determine."""
    rng, t = np.random.default_rng(0), np.repeat(np.geomspace(0.05, 30, 12), 2)
    full = 9 * np.exp(-4 * t) + 3 * np.exp(-0.5 * t) + np.exp(-0.04 * t)
    signals = {LONG + "A": full, LONG + "B": 2 * full, "c": 3 * full, "flat": 1 + 0 * t}
    frames = [
        pd.DataFrame({"group": g, "t": t, "y": y + rng.normal(0, 0.02, 24)}) for g, y in signals.items()
    ]
    table = pd.concat([*frames, frames[0][::6].assign(group="short")]).eval("y = y*1e-6")
    return fit(table, LAW, derive="AUC = A1/alpha + A2/beta + A3/gamma", intervals=True)


def test_every_number_and_flag_of_six_constants_is_seen(six, tmp_path, browser_page):
    browser_page.goto(six.report(tmp_path / "page.html").as_uri())
    for media, width in MEDIA:
        browser_page.emulate_media(media=media)
        browser_page.set_viewport_size({"width": width, "height": 900})
        found = browser_page.evaluate(MEASURE)
        assert (found["cut"], found["hidden"], found["width"]) == ([], 0, width), media
        assert found["smallest"] > 10
        assert min(browser_page.evaluate(SCALES)) > 1
        assert browser_page.locator(".tiles use").first.is_visible() == (width < 400)

    table = six.sections()[1].blocks[0]
    cells = browser_page.locator("td").all_text_contents()
    assert {cell for cell in table.columns[-1].cells if "undetermined" in cell} & set(cells)
    for column in table.columns[1:]:
        heading = getattr(column.heading, "expression", column.heading)
        assert browser_page.locator(f'td[data-heading="{heading}"]').count() >= len(table.rows)
    sound, doubtful = (browser_page.locator(f"td.estimate{which}").first for which in ("", ".doubtful"))
    assert doubtful.inner_text().startswith("†") and "†" not in sound.inner_text()


def test_an_undetermined_value_has_the_fewest_digits(six):
    estimates = [cell for cell in six.sections()[1].blocks[0].rows[-1] if isinstance(cell, Estimate)]
    assert estimates == [Estimate(f"{value:.2g}", is_doubtful=True) for value in six.fitted.theta[-1]]


def test_long_laws_and_a_search_fit_every_medium(search, kinetics, tmp_path, browser_page):
    terms = " + ".join(f"x/{k}.25" for k in range(100, 112))
    found = search(kinetics[:30], f"a*x/(b + {terms})", f"a*({terms}) + b*exp(-x/3)", "a*x")
    browser_page.goto(found.report(tmp_path / "page.html").as_uri())
    for media, width in MEDIA[2:4]:
        browser_page.emulate_media(media=media)
        browser_page.set_viewport_size({"width": width, "height": 900})
        seen = browser_page.evaluate(MEASURE)
        assert (seen["cut"], seen["width"]) == ([], width)
        assert seen["smallest"] > 8
