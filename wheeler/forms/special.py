"""Real-valued versions of SciPy's functions. The Python export copies them, so each stands alone."""

import numpy as np


def lambertw(x: np.ndarray) -> np.ndarray:
    """The principal branch of Lambert's W. NaN below -1/e, where it is not real."""
    from scipy import special

    w = special.lambertw(x, tol=1e-12)
    return np.where(x == -np.exp(-1), -1.0, np.where(w.imag == 0, w.real, np.nan))[()]


def voigt(x: np.ndarray, sigma: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """A Gaussian of this SD, convolved with a Lorentzian of this half-width. Its area is 1."""
    from scipy import special

    return special.voigt_profile(x, np.abs(sigma), np.abs(gamma))
