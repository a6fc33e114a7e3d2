"""The figures that a result has, by name."""

from collections.abc import Callable, Sequence
from functools import partial

from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.figures import checks, covariates, curves, forms
from wheeler.reports.figures.sheet import Plate
from wheeler.reports.findings import Findings


def gallery(
    laws: Sequence[Curves], found: Findings | None = None, groups: Sequence[int] | None = None
) -> dict[str, Callable[[], Plate]]:
    """`laws` has the fit, if there is one to draw, and then its held-out groups. Draw under `styled()`."""
    figures: dict[str, Callable[[], Plate]] = {}
    if laws:
        law, fitted = laws[0], laws[0].fitted
        if law.is_row_by_row:
            figures["curves"] = partial(curves.curves, law, groups)
        if law.is_row_by_row and not fitted.failed.all():
            if len(used_inputs(law.form)) > 1:
                figures["slices"] = partial(curves.slices, law, groups)
            figures["residuals"] = partial(checks.residuals, law)
        if (~fitted.failed).sum() > 1 and len(fitted.constants) > len(fitted.shared):
            figures["constants"] = partial(checks.constants, fitted)
        if law.attributes:
            figures["covariates"] = partial(covariates.covariates, law)
    if len(laws) > 1 and laws[1].is_row_by_row:
        figures["held-out"] = partial(curves.curves, laws[1])
    if found:
        figures["front"] = partial(forms.front, found)
        figures["map"] = partial(forms.forms_by_groups, found)
    return figures
