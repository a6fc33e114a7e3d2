"""The groups on which a contested winner depends."""

from dataclasses import replace

import numpy as np

from wheeler.inference.curves import Curves
from wheeler.reports.figures.curves import MOST_PANELS, curves
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.sheet import Plate, evenly
from wheeler.reports.findings import Findings
from wheeler.runs.submission import Submission


def drawable(found: Findings) -> Curves | None:
    """The contender that fails least, unless it is a program or gives something else than the target."""
    form = min(_contenders(found), key=lambda form: form.failed.sum(), default=None)
    law = Curves.of(form, found.run.manifest.columns, found.run.dataset) if form and form.expression else None
    return law if law and law.is_row_by_row else None


def at_stake(found: Findings, law: Curves, look: Look) -> Plate:
    failed = np.any([form.failed for form in _contenders(found)], axis=0)
    groups = np.setdiff1d(np.flatnonzero(failed), found.verdict.unusable)
    shown = evenly(groups, MOST_PANELS // 2)
    plate = curves(law, replace(look, bands="none"), shown.tolist())
    caption = "The groups at stake, on which one contender fails."
    if not law.fitted.failed[groups].all():
        caption += f" The law here is the other, {law.fitted.expression}."
    sample = f" These are {len(shown)} of {len(groups):,}." * (len(shown) < len(groups))
    return replace(plate, caption=f"{caption} {plate.caption}{sample}")


def _contenders(found: Findings) -> list[Submission]:
    return [form for form in found.contenders.values() if form]
