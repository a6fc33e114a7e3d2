"""The two Runge-Kutta methods. In both, the first stage is the last of the step before."""

import numpy as np

from wheeler.forms import Array


def _tableau(stages: list[list[float]], embedded: list[float]) -> Array:
    """A row for each stage, of which the last is the result. One more row gives that result's error."""
    tableau = np.zeros((len(stages) + 1, len(stages)))
    for row, weights in zip(tableau, stages, strict=False):
        row[: len(weights)] = weights
    tableau[-1] = tableau[-2] - embedded
    return tableau


# Dormand and Prince (1980): order 5, with an error estimate of order 4.
EXPLICIT = _tableau(
    [
        [],
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ],
    [5179 / 57600, 0, 7571 / 16695, 393 / 640, -92097 / 339200, 187 / 2100, 1 / 40],
)

# Kennedy and Carpenter's (2003) ESDIRK4(3)6L[2]SA: order 4 and L-stable, for stiff systems.
IMPLICIT = _tableau(
    [
        [],
        [1 / 4, 1 / 4],
        [8611 / 62500, -1743 / 31250, 1 / 4],
        [5012029 / 34652500, -654441 / 2922500, 174375 / 388108, 1 / 4],
        [15267082809 / 155376265600, -71443401 / 120774400, 730878875 / 902184768, 2285395 / 8070912, 1 / 4],
        [82889 / 524892, 0, 15625 / 83664, 69875 / 102672, -2260 / 8211, 1 / 4],
    ],
    [
        4586570599 / 29645900160,
        0,
        178811875 / 945068544,
        814220225 / 1159782912,
        -3700637 / 11593932,
        61727 / 225920,
    ],
)
