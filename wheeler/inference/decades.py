"""What the sizes of a target show before any form is fitted: relative noise, and poles."""

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.models.sample import Sample


def looks_relative(sample: Sample) -> bool:
    """Whether the target's sizes spread widely, and its smallest rows are more than noise.

    They are if a product of powers follows them as closely as it does the largest; and likely are if all have
    one sign, or if they follow it roughly and a pole explains the rest.
    """
    if not sample.y.all():
        return False
    target, misses = _beside_a_power_law(sample)
    low, high = np.quantile(target, [0.15, 0.85])
    least, greatest = (np.median(np.abs(misses[rows])) for rows in (target <= low, target >= high))
    is_followed, has_one_sign = least < min(1.5 * greatest, 0.2), np.ptp(np.sign(sample.y)) == 0
    is_small = target <= np.median(target)
    has_trend = np.corrcoef(target[is_small], (target - misses)[is_small])[0, 1] > 0.5
    evidence = 0 if is_followed else 1 if has_one_sign or (has_trend and shows_a_pole(sample)) else 2
    return bool(high - low > np.log(tuning.DECADES[evidence]))


def shows_a_pole(sample: Sample) -> bool:
    """Near a pole, rows that are ten times rarer are about ten times larger. Outliers make no such ladder."""
    if np.median(sample.sizes) < tuning.POLE_ROWS or not sample.y.all():
        return False
    steps = np.diff(np.quantile(_beside_a_power_law(sample)[1], [0.8, 0.98, 0.998]))
    return bool(steps.min() > np.log(tuning.POLE_STEP))


@np.errstate(divide="ignore")
def _beside_a_power_law(sample: Sample) -> tuple[Array, Array]:
    """The logarithm of the target's size, about each group's mean; and what the inputs' leave of it."""
    logs = np.log(np.abs([sample.y, *sample.X.T]))
    target, *inputs = (each - sample.each(sample.means(each)) for each in logs if np.isfinite(each).all())
    design = np.column_stack([np.ones(len(target)), *inputs])
    return target, target - design @ np.linalg.lstsq(design, target)[0]
