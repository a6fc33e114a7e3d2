"""Figures across the forms of a search: the front, and the map of forms against groups."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from wheeler.inference.winner import current
from wheeler.reports.figures.lettering import distinct, literal
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, evenly
from wheeler.reports.figures.style import BLUE, GREY, INK, PALE, RED, WIDTH
from wheeler.reports.findings import Findings
from wheeler.reports.outline import group_heading, mean_score
from wheeler.runs.submission import Entry

MOST_POINTS = 1_000
MOST_FORMS = 24
MOST_FAILING_FORMS = 5
MOST_GROUPS = 48
_LONGEST_FORMULA = 46

_SHADES = LinearSegmentedColormap.from_list("scores", ["#f3f6f9", "#9dbdd8", "#1f5582"])


def front(found: Findings) -> Plate:
    complexity = np.array([entry.complexity for entry in found.entries])
    score = np.array([mean_score(entry) for entry in found.entries])
    counting = np.array(current(found.entries))
    best, others = found.verdict.front, counting[at_random(len(counting), MOST_POINTS)]
    figure = Sheet(2.8, 4.7)
    panel = figure.add_subplot()
    panel.plot(complexity[others], score[others], "o", color="#bcc4cd", markersize=3, mew=0)
    panel.plot(complexity[best], score[best], "o-", color=BLUE, ms=4.5, mew=0, lw=1.1, drawstyle="steps-post")
    for name, index in _named(found).items():
        place = complexity[index], score[index]
        panel.plot(*place, "o", color=RED, markersize=10, mfc="none")
        panel.annotate(name, place, (-7, 7), textcoords="offset points", ha="right", color=RED)
    marked = score[[*best, *_named(found).values()]]
    if margin := 0.12 * np.ptp(marked):
        panel.set_ylim(marked.min() - margin, marked.max() + margin)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set(xlabel="Complexity", ylabel="Mean score")
    sample = f", {MOST_POINTS:,} of them at random" * (len(others) < len(counting))
    caption = "Fit against complexity. The line joins the front, and the grey points are logged forms"
    return Plate(figure, f"{caption}{sample}.")


def _named(found: Findings) -> dict[str, int]:
    named = found.verdict.contested or {"winner": found.verdict.winner}
    return {name: index for name, index in named.items() if index is not None}


def forms_by_groups(found: Findings) -> Plate:
    entries = [found.entries[index] for index in _mapped_forms(found)]
    scores = np.array([entry.scores for entry in entries])
    failures = np.isnan(scores).sum(axis=0)
    groups = np.arange(scores.shape[1])
    if len(groups) > MOST_GROUPS:
        # The groups at stake in a contest come first among those that fail.
        at_stake = np.any([found.entries[index].failed for index in _named(found).values()], axis=0)
        failing = np.lexsort((-failures, ~at_stake))[: min(MOST_GROUPS // 2, np.count_nonzero(failures))]
        groups = np.union1d(failing, evenly(np.setdiff1d(groups, failing), MOST_GROUPS - len(failing)))
    scores = scores[:, groups]
    # Units differ by scorer and by group, so each column has its own scale.
    top = np.fmax.reduce(scores)
    constant = found.entries[found.verdict.baseline].scores[groups]
    bottom = np.where(np.isnan(constant), np.fmin.reduce(scores), constant)
    shade = np.where(top > bottom, (scores - bottom) / (top - bottom), 1.0 * (scores >= top))

    labels = distinct((found.labels[index] for index in groups), 18)
    upright = len(labels) * (longest := max(map(len, labels))) < 40
    names = list(map(_label, entries))
    width = 1.3 + 0.06 * max(map(len, names)) + max(0.25, 0.075 * longest * upright) * len(groups)
    figure = Sheet(0.21 * len(entries) + 0.8 + 0.06 * longest * (not upright), min(WIDTH, max(width, 3.5)))
    panel = figure.add_subplot()
    cells = np.ma.masked_where(np.isnan(scores), shade)
    mesh = panel.pcolormesh(cells, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=0.8)
    rows, columns = np.nonzero(np.isnan(scores))
    panel.plot(columns + 0.5, rows + 0.5, "x", color=RED, markersize=4.5, mew=1.2)
    panel.set_xticks(np.arange(len(groups)) + 0.5, labels, rotation=0 if upright else 90, fontsize=7)
    panel.set_yticks(np.arange(len(entries)) + 0.5, names)
    for label, entry in zip(panel.get_yticklabels(), entries, strict=True):
        is_named = entry.id in _named(found).values()
        label.set(color=INK if is_named else GREY, weight="bold" if is_named else "normal")
    panel.invert_yaxis()
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.set_xlabel(literal(group_heading(found.run.manifest.columns), 60))
    bar = figure.colorbar(mesh, ticks=[0, 1], aspect=max(8, 1.5 * len(entries)), pad=0.015)
    bar.set_ticklabels(["no gain", "best"])
    bar.outline.set_edgecolor(PALE)
    policies = " under each policy" if found.verdict.contested else ""
    caption = (
        "Scores of the leading forms in each group, from no gain over a constant to the best of these forms. "
        f"A cross is a failure. Bold type marks the winner{policies}."
    )
    if len(groups) < len(failures):
        caption += f" These are {len(groups)} of {len(failures):,} groups, chosen to include failures."
    return Plate(figure, caption)


def _mapped_forms(found: Findings) -> list[int]:
    verdict, entries = found.verdict, found.entries
    failing = [entry for entry in entries if len(verdict.unusable) < entry.failed.sum() < len(entry.rows)]
    strongest = [entry.id for entry in sorted(failing, key=lambda entry: -verdict.merit[entry.id])]
    wanted = [*_named(found).values(), *verdict.rivals, *strongest[:MOST_FAILING_FORMS], *verdict.front]
    return sorted(list(dict.fromkeys(wanted))[:MOST_FORMS], key=lambda index: entries[index].complexity)


def _label(entry: Entry) -> str:
    """A form's label: its whole formula, or if that is too long, its id."""
    if entry.expression and len(entry.expression) <= _LONGEST_FORMULA:
        return literal(entry.expression, 2 * _LONGEST_FORMULA)
    return f"form {entry.id}"
