"""The groups' constants against each covariate that was kept."""

import math

import numpy as np
from matplotlib.axes import Axes

from wheeler.forms import Array
from wheeler.inference.curves import Curves
from wheeler.models.population import Attributes, Population, Term, as_words
from wheeler.reports.figures.lettering import literal
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, columns_for
from wheeler.reports.figures.style import BLUE, GREY, INK, WIDTH

MOST_PANELS = 12
MOST_POINTS = 500


def covariates(law: Curves) -> Plate:
    assert law.fitted.population
    population, attributes = law.fitted.population.population, law.attributes
    kept = {(effect.constant, effect.column) for effect in law.fitted.population.effects if effect.kept}
    links: dict[tuple[str, str], list[Term]] = {}
    for term in population.terms:
        if (link := (term.constant, term.column)) in kept:
            links.setdefault(link, []).append(term)
    shown, across = list(links.values())[:MOST_PANELS], min(columns_for(len(links)), 3)
    figure = Sheet(2.8 * math.ceil(len(shown) / across), WIDTH * max(across, 1.5) / 3)
    groups = at_random(len(law.data), MOST_POINTS)
    for panel, terms in zip(figure.panels(len(shown), across), shown, strict=True):
        j, column = population.constants.index(terms[0].constant), terms[0].column
        adjusted, errors = _adjusted(law, population, attributes, terms)
        x = _draw_law(panel, population, terms, attributes[column])[groups]
        y, error = adjusted[groups, j], errors[groups, j]
        panel.vlines(x, y - error, y + error, color=GREY, linewidth=0.5)
        panel.plot(x, y, "o", color=INK, markersize=3.2, mew=0, alpha=0.7)
        panel.set_xlabel(literal(column))
        panel.set_ylabel(literal(terms[0].constant), style="italic")
    caption = (
        "Each group's constant with one standard error, and in blue the typical value at that covariate."
    )
    if len(population.columns) > 1:
        caption += " A constant's other covariates are brought to their reference values."
    caption += (
        " The points draw on the population, so those with few rows lie nearer the line than the truth does."
    )
    if len(groups) < len(law.data):
        caption += f" These are {len(groups):,} of {len(law.data):,} groups, drawn at random."
    return Plate(figure, caption)


def _adjusted(
    law: Curves, population: Population, attributes: Attributes, terms: list[Term]
) -> tuple[Array, Array]:
    """The groups' constants and errors, with the effects of all other terms taken out."""
    others = population.having(tuple(term for term in population.terms if term not in terms))
    shifts = others.means(others.design(attributes, len(law.data))) - others.intercepts
    theta = population.theta(population.coordinates(law.fitted.theta) - shifts)
    return theta, law.fitted.errors * np.where(population.is_log, theta / law.fitted.theta, 1.0)


def _draw_law(panel: Axes, population: Population, terms: list[Term], values: np.ndarray) -> Array:
    """Draws the typical value, and returns each group's place along the axis."""
    only, first = population.having(tuple(terms)), terms[0]

    def typical(at: np.ndarray) -> Array:
        means = only.means(only.design({first.column: at}, len(at)))
        return only.theta(means)[:, only.constants.index(first.constant)]

    if first.shape != "level":
        grid = np.linspace(np.nanmin(values), np.nanmax(values), 100)
        panel.plot(grid, typical(grid), color=BLUE, linewidth=1.4, zorder=3)
        return values
    levels = [str(first.reference), *(str(term.level) for term in terms)]
    places = np.arange(len(levels))
    heights = typical(np.array(levels, dtype=object))
    panel.hlines(heights, places - 0.35, places + 0.35, color=BLUE, linewidth=1.4, zorder=3)
    panel.set_xticks(places, [literal(level, 12) for level in levels], rotation=90 * (len(levels) > 6))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    return np.array([levels.index(word) if word in levels else np.nan for word in as_words(values)]) + jitter
