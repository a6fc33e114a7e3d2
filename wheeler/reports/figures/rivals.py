"""Figures of several forms at once: rivals on the same data, and the groups at stake in a contest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from wheeler.inference.curves import Curves
from wheeler.reports.figures.colours import PALETTE
from wheeler.reports.figures.curves import MOST_PANELS, curves, moving_inputs
from wheeler.reports.figures.lettering import distinct
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.marks import Series
from wheeler.reports.figures.multiples import (
    add_titles,
    caption,
    chosen_groups,
    name_axes,
    sheet_for,
    title_room,
)
from wheeler.reports.figures.plan import Plan, rows_of
from wheeler.reports.figures.sheet import Plate, evenly
from wheeler.reports.findings import Findings
from wheeler.runs.submission import Submission

MOST_RIVALS = 4
MOST_GROUPS = 6
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":")


def laws_of(found: Findings, forms: Iterable[Submission]) -> list[Curves]:
    """The curves of those forms that can be drawn: formulas whose value is the target."""
    laws = (
        Curves.of(form, found.run.manifest.columns, found.run.dataset) for form in forms if form.expression
    )
    return [law for law in laws if law.is_row_by_row]


def can_be_compared(laws: Sequence[Curves]) -> bool:
    """Whether there are several, and all are curves along one input."""
    if any(law.fitted.sides for law in laws):  # Trajectories have figures of their own.
        return False
    inputs = {position for law in laws for position in moving_inputs(law)}
    return len(laws) > 1 and len(inputs) == 1 and all(law.is_row_by_row for law in laws)


def rivals(laws: Sequence[Curves], look: Look, groups: Sequence[int] | None = None) -> Plate:
    """Each law's curve on the same data. The first one chooses the groups and the axes."""
    law, [position] = laws[0], moving_inputs(laws[0])
    chosen, sample = chosen_groups(law, groups, MOST_GROUPS)
    contents = [[Series(group, rows_of(law, [group]))] for group in chosen]
    figure, lines = sheet_for(len(chosen)), list(zip(laws, PALETTE, _DASHES, strict=False))
    notes = Plan.of(law, replace(look, bands="none"), position, contents).draw(
        figure.separable, contents, lines
    )
    add_titles(figure.separable, law, chosen, title_room(figure))
    name_axes(figure, law, look, position)
    handles = [Line2D([], [], color=colour, linestyle=dashes, linewidth=1.3) for _, colour, dashes in lines]
    names = distinct((_name(each) for each, *_ in lines), 48, 3)
    figure.key(handles, names, loc="outside upper left", handlelength=2.6)
    figure.set_figheight(figure.get_figheight() + 0.16 * len("\n".join(names).splitlines()))
    first = f"These are {len(lines)} of the {len(laws)} forms." * (len(lines) < len(laws))
    return Plate(figure, caption(["The forms on the same data.", *notes, first, sample]))


def _name(law: Curves) -> str:
    fitted = law.fitted
    return f"{fitted.expression}" + f", sharing {', '.join(fitted.shared)}" * bool(fitted.shared)


def of_a_search(found: Findings, look: Look, groups: Sequence[int] | None) -> dict[str, Callable[[], Plate]]:
    """The figures that a verdict calls for."""
    figures: dict[str, Callable[[], Plate]] = {}
    if contenders := laws_of(found, sorted(_contenders(found), key=lambda form: form.failed.sum())):
        figures["at-stake"] = partial(at_stake, found, contenders[0], look)
    if found.winner and found.verdict.rivals:
        forms = [found.winner, *map(found.submission, found.verdict.rivals[: MOST_RIVALS - 1])]
        if can_be_compared(laws := laws_of(found, forms)):
            figures["rivals"] = partial(rivals, laws, look, groups)
    if split := found.split:
        laws = laws_of(found, [found.submission(camp.form) for camp in split.camps])
        some = [int(at) for camp in split.camps for at in evenly(np.array(camp.groups), MOST_GROUPS // 2)]
        if can_be_compared(laws):
            figures["two-laws"] = partial(rivals, laws, look, groups or some)
    return figures


def at_stake(found: Findings, law: Curves, look: Look) -> Plate:
    failed = np.any([form.failed for form in _contenders(found)], axis=0)
    groups = np.setdiff1d(np.flatnonzero(failed), found.verdict.unusable)
    shown = evenly(groups, MOST_PANELS // 2)
    plate = curves(law, replace(look, bands="none"), shown.tolist())
    opening = "The groups at stake, on which one contender fails."
    if not law.fitted.failed[groups].all():
        opening += f" The law here is the other, {law.fitted.expression}."
    sample = f" These are {len(shown)} of {len(groups):,}." * (len(shown) < len(groups))
    return replace(plate, caption=f"{opening} {plate.caption}{sample}")


def _contenders(found: Findings) -> list[Submission]:
    return [form for form in found.contenders.values() if form]
