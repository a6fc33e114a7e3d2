"""A dataset on the scale of a formula's left side."""

from dataclasses import replace

import numpy as np

from wheeler.data.dataset import Dataset
from wheeler.errors import InputError
from wheeler.forms.transform import Transform


@np.errstate(all="ignore")
def transformed(data: Dataset, transform: Transform) -> Dataset:
    """The target is replaced by its transform, and its sigma is carried over by the slope."""
    table, everything = data.table, np.arange(len(data.table))
    target = table.at(data.target, everything)
    scaled, slope = transform.of(target), transform.slope(target)
    is_kept = np.isfinite(scaled) & np.isclose(transform.undone(scaled), target, 1e-6, 1e-12)
    if len(lost := data.y[~is_kept[data.rows]]):
        more = f" (and {len(lost) - 1:,} more rows)" * (len(lost) > 1)
        raise InputError(
            f"{transform} cannot be fitted where {data.target!r} is {lost[0]:g}{more}. "
            "Solve the formula for the target, or leave those rows out with --where."
        )
    values = {**table.values, data.target: scaled}
    if sigma := data.schema.sigma:
        values[sigma] = table.at(sigma, everything) * np.abs(slope)
    # A falling transform, such as 1/y, turns "below" into "above".
    censored = {name: np.where(slope < 0, -sides, sides) for name, sides in table.censored.items()}
    return replace(data, table=replace(table, values=values, censored=censored))
