"""Several measured columns in one fit, each with its own size and its own level of noise."""

from dataclasses import replace

import numpy as np

from wheeler.forms.system import System
from wheeler.models.noise import Noise
from wheeler.models.sample import Sample


def in_units(system: System, sample: Sample, noise: Noise) -> tuple[System, Sample]:
    """Both with each series as a share of its size, and with the rows weighted by their series' noise.

    Noise that grows with the signal can then have one floor for all series.
    """
    if not noise.series or sample.series is None:
        return system, sample
    sizes, spreads = np.array([(each.size, each.spread) for each in noise.series]).T
    scaled = replace(sample, y=sample.y / sizes[sample.series], precision=spreads[sample.series] ** -2)
    return replace(system, units=tuple(sizes.tolist())), scaled
