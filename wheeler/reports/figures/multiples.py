"""Small multiples: which groups get a panel, the sheet for them, and their titles and caption."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from wheeler.inference.curves import Curves
from wheeler.reports.figures.lettering import distinct
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.sheet import Sheet, columns_for, evenly
from wheeler.reports.figures.style import COLUMN, INK, RED, WIDTH

_HEIGHTS = {1: 2.8, 2: 2.5, 3: 1.9, 4: 1.55}  # Of a row of so many panels, in inches.
_KEY = 1.2  # The width of a legend beside a single panel.


def chosen_groups(
    law: Curves, groups: Sequence[int] | None, most: int, with_failed: bool = True
) -> tuple[list[int], str]:
    """The groups to draw, and a sentence for the caption if they are only a sample."""
    if groups is not None:
        return list(dict.fromkeys(groups)), ""
    candidates = np.flatnonzero(~law.fitted.failed | with_failed)
    if len(candidates) <= most:
        return candidates.tolist(), ""
    ranked = candidates[np.argsort(-law.fitted.scores[candidates], kind="stable")]
    sample = f"These {most} of {len(ranked):,} groups run evenly from the best score to the worst."
    return evenly(ranked, most).tolist(), sample


def sheet_for(panels: int, has_key: bool = False) -> Sheet:
    """A figure for so many panels: as wide as a journal's column for one, and as its page for more."""
    across = min(columns_for(panels), 3 if has_key else 4)
    if across == 1:
        figure = Sheet(_HEIGHTS[1], COLUMN + _KEY * has_key)
    else:
        height = _HEIGHTS[across + (has_key and across == 3)]
        figure = Sheet(height * math.ceil(panels / across) + 0.25, WIDTH)
    figure.panels(panels, across)
    return figure


def title_room(figure: Sheet) -> int:
    """How many letters fit over a panel."""
    return {1: 44, 2: 38, 3: 24}.get(figure.separable[0].get_gridspec().ncols, 19)  # type: ignore[union-attr]


def add_titles(panels: Sequence[Axes], law: Curves, groups: list[int], longest: int) -> None:
    data, labels = law.data, [law.data.labels[group] for group in groups]
    if len(data.group_by) == 1 and not data.regrouped and all(label.isdecimal() for label in labels):
        labels = [f"{data.group_by[0]} {label}" for label in labels]
    for panel, title, group in zip(panels, distinct(labels, longest, 3), groups, strict=True):
        failed = bool(law.fitted.failed[group])
        if data.group_by or data.regrouped or failed:
            panel.set_title(title + " (failed)" * failed, color=RED if failed else INK)


def input_name(law: Curves, position: int) -> str:
    name = law.data.inputs[position]
    return f"{name} ({axis.caption})" if (axis := law.data.schema.times.get(name)) else name


def name_axes(figure: Sheet, law: Curves, look: Look, position: int | None) -> None:
    """`position` is the input along which the panels run, and None is the prediction."""
    x = f"Predicted {law.data.target}" if position is None else input_name(law, position)
    figure.label(
        x if look.x_label is None else look.x_label, law.data.target if look.y_label is None else look.y_label
    )


def caption(sentences: Iterable[str]) -> str:
    """The sentences joined, each only once, since panels repeat each other's notes."""
    return " ".join(filter(None, dict.fromkeys(sentences)))
