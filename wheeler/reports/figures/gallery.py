"""The figures that a result has, by name."""

from collections.abc import Callable, Sequence
from functools import partial

from wheeler.inference.curves import Curves
from wheeler.reports.figures import checks, covariates, curves, forms, rivals, trains, trajectories
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.sheet import Plate
from wheeler.reports.findings import Findings

Gallery = dict[str, Callable[[], Plate]]  # Each figure is drawn only when it is called for.


def gallery(
    laws: Sequence[Curves], found: Findings | None, look: Look, groups: Sequence[int] | None = None
) -> Gallery:
    """`laws` has the fit, if there is one to draw, and then its held-out groups. Draw under `styled()`."""
    figures: Gallery = {}
    if laws:
        law, fitted = laws[0], laws[0].fitted
        if fitted.sides:
            figures |= trajectories.of_system(law, look, groups)
        elif law.scoring.output == "rate":
            figures["rates"] = partial(trains.rates, law, look, groups)
            figures["raster"] = partial(trains.raster, law, look, groups)
        elif law.scoring.output == "bound" and law.bind and not fitted.failed.all():
            figures["curves"] = partial(trains.bound, law, look, groups)
        elif law.is_row_by_row:
            figures["curves"] = partial(curves.curves, law, look, groups)
        if law.is_row_by_row and not (fitted.sides or fitted.failed.all()):
            if len(curves.moving_inputs(law)) > 1:
                figures["slices"] = partial(curves.slices, law, look, groups)
            figures["residuals"] = partial(checks.residuals, law, look)
        if (~fitted.failed).sum() > 1 and fitted.own:
            figures["constants"] = partial(checks.constants, fitted, look)
        if law.attributes:
            figures["covariates"] = partial(covariates.covariates, law)
    if len(laws) > 1 and laws[1].scoring.output == "rate":
        figures["held-out"] = partial(trains.rates, laws[1], look)
    elif len(laws) > 1 and laws[1].fitted.sides:
        figures["held-out"] = trajectories.of_system(laws[1], look, None)["curves"]
    elif len(laws) > 1 and laws[1].is_row_by_row:
        figures["held-out"] = partial(curves.curves, laws[1], look)
    if found:
        figures |= rivals.of_a_search(found, look, groups)
        figures["front"] = partial(forms.front, found)
        figures["map"] = partial(forms.forms_by_groups, found)
    return figures
