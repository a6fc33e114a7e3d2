import numpy as np
import pytest

import wheeler


@pytest.mark.parametrize("sigma", [1e-6, 1, 1e6])
def test_adam_finds_what_the_engine_finds_whatever_the_size_of_the_loss(grouped, sigma):
    data = grouped("a*x/(b + x)", {"x": (0.1, 9)}, {"a": (2, 3), "b": (1, 3)}, groups=2)
    engine, adam = (
        wheeler.fit(
            data.assign(s=sigma),
            "a*x/(b + x)",
            target="y",
            sigma="s",
            group_by="group",
            optimizer=name,
            jobs=1,
        )
        for name in (None, "adam")
    )
    np.testing.assert_allclose(adam.fitted.theta, engine.fitted.theta, rtol=1e-3)


def test_adam_keeps_within_bounds(springs):
    result = wheeler.fit(springs, "a*x", group_by="group", optimizer="adam", bounds={"a": (0, 2)}, jobs=1)
    assert result.fitted.theta.ravel().tolist() == [2, 2, 2]
