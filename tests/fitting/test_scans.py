"""Every group reaches its own best fit, on forms whose gradients are no guide."""

import numpy as np
import pytest

from wheeler.fitting.effort import THOROUGH
from wheeler.fitting.engine import fit
from wheeler.forms import parse
from wheeler.models.model import Model
from wheeler.models.noise import EVEN, ROBUST
from wheeler.models.sample import Sample

UNIX = 1.7e9
HARD = {
    "sines": ("a*sin(b*x + c)", (0, 10), [(1, 3), (1, 25), (-3, 3)], 100),
    "tides": ("a*sin(2*pi*x/b + c)", (UNIX, UNIX + 1e6), [(1, 3), (1e4, 5e4), (-3, 3)], 300),
    "chirps": ("a*cos(b*x + c*x**2)", (0, 10), [(1, 3), (8, 12), (-0.4, 0.4)], 200),
    "peaks": ("a*exp(-((x - b)/c)**2)", (0, 1e-6), [(1, 3), (1e-7, 9e-7), (4e-9, 8e-9)], 800),
    "steps": ("a + b*(x > c)", (UNIX, UNIX + 100), [(0, 1), (1, 3), (UNIX + 10, UNIX + 90)], 600),
    "onsets": ("a*(1 - exp(-b*maximum(x - c, 0)))", (0, 100), [(1, 3), (0.1, 1), (5, 85)], 80),
    "poles": ("a/(x - b) + c", (0, 10), [(1, 3), (2, 8), (1, 2)], 50),
}


def planted(formula, span, ranges, rows, groups=40, shared=(), x=None):
    """A form, a sample with a little noise, and the true constants."""
    rng, form = np.random.default_rng(0), parse(formula, ["x"], shared)
    theta = rng.uniform(*np.transpose(ranges), (groups, len(ranges)))
    X = rng.uniform(*span, (groups * rows, 1)) if x is None else np.tile(x, groups)[:, None]
    y = form.predict(X, theta.repeat(rows, axis=0)) + rng.normal(0, 0.03, len(X))
    return form, Sample(X, y, rows * np.arange(groups + 1)), theta


def squares(form, sample, theta):
    return sample.sums((sample.y - form.predict(sample.X, sample.each(theta))) ** 2)


@pytest.mark.parametrize(("noise", "slack"), [(EVEN, 1.001), (ROBUST, 1.2)], ids=["even", "robust"])
@pytest.mark.parametrize("name", HARD)
def test_every_group_fits_as_well_as_by_its_true_constants(name, noise, slack):
    form, sample, truth = planted(*HARD[name])
    fits = fit(Model(form, noise), sample, THOROUGH)
    assert (squares(form, sample, fits.theta) <= slack * squares(form, sample, truth)).all()
    assert not fits.unfinished.any()


@pytest.mark.parametrize(
    ("name", "shared", "value"), [("sines", "a", 2), ("sines", "b", 17), ("steps", "c", UNIX + 40)]
)
def test_so_they_do_with_a_shared_constant(name, shared, value):
    formula, span, ranges, _ = HARD[name]
    ranges = [(value, value) if each == shared else span for each, span in zip("abc", ranges, strict=True)]
    form, sample, truth = planted(formula, span, ranges, 80, groups=60, shared=[shared])
    assert fit(Model(form), sample, THOROUGH).loss.sum() <= squares(form, sample, truth).sum()


def test_of_aliases_the_lowest_frequency_is_taken():
    x = np.arange(20.0).repeat(4)
    form, sample, truth = planted("a*sin(b*x + c)", None, [(1, 3), (0.3, 2.8), (-3, 3)], len(x), x=x)
    np.testing.assert_allclose(fit(Model(form), sample, THOROUGH).theta, truth, atol=0.05)


def test_only_a_group_that_follows_another_law_is_called_unfinished():
    form, sample, _ = planted("a*exp(-b*x)", (0, 5), [(1, 300), (0.5, 2)], 40, groups=12)
    sample.y[:40] = np.sin(2 * sample.X[:40, 0])
    assert np.flatnonzero(fit(Model(form), sample, THOROUGH).unfinished).tolist() == [0]
