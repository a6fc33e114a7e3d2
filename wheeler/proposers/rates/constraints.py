"""What it would cost to share, tie or fix some constants, as the groups' normal equations foretell it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.inference.merit import Merit, Size
from wheeler.models.sample import Indices
from wheeler.runs.submission import Entry

_SHARPEST = 1e10  # The square of a constant over its error. Beyond it, rounding would decide.
_WIDEST = 10.0  # No error is more than so many times its constant's usual size.


class Prices(NamedTuple):
    """In nats, as the merit has them."""

    own: float  # A constant in each group.
    shared: float
    unit: float  # Of complexity.

    @classmethod
    def of(cls, rows: Indices) -> "Prices":
        """For groups with so many rows."""
        nothing, sizes = np.zeros(len(rows)), [Size(1), Size(0, shared=1), Size(0, complexity=1)]
        baseline = Entry(
            expression=None, constants=(), complexity=0, rows=rows, scores=nothing, losses=nothing
        )
        _, constants, structure = Merit(baseline, "log-likelihood").evidence(np.tile(nothing, (3, 1)), sizes)
        own, shared, unit = (constants.sum(axis=1) + structure).tolist()
        return cls(own, min(own, shared), unit)

    def times(self, share: float) -> "Prices":
        return Prices(*(share * price for price in self))


class Roles(NamedTuple):
    """Constant j is `factors[j]` times constant `sources[j]`, or just that number if its source is -1."""

    sources: tuple[int, ...]
    factors: tuple[float, ...]
    shared: frozenset[int] = frozenset()

    @classmethod
    def free(cls, count: int) -> "Roles":
        return cls(tuple(range(count)), (1.0,) * count)

    @property
    def left(self) -> list[int]:
        """Those that are still fitted."""
        return [j for j, source in enumerate(self.sources) if source == j]

    def sharing(self, j: int) -> "Roles":
        return self._replace(shared=self.shared | {j})

    def setting(self, j: int, factor: float, source: int = -1) -> "Roles":
        """Those that were tied to it follow."""
        sources = tuple(source if old == j else old for old in self.sources)
        factors = tuple(
            f * factor if old == j else f for old, f in zip(self.sources, self.factors, strict=True)
        )
        return Roles(sources, factors, self.shared - {j})


class Outcome(NamedTuple):
    roles: Roles
    nats: float  # Half the sum of squares.
    theta: Array  # (groups, constants)
    errors: Array  # Likewise, and 0 for those that are no longer fitted.


class Quadratic:
    """Each group's sum of squares near its best constants, in units of its noise."""

    def __init__(self, theta: Array, gram: Array):
        """`gram` is as in `Fits`."""
        count, size = theta.shape
        self._sizes = np.append(np.abs(theta).mean(axis=0) + 1e-150, 1.0)
        sharpness = np.einsum("gii->gi", gram)[:, :-1] * theta**2
        gram = gram * np.minimum(1, _SHARPEST / (1 + sharpness.max(axis=1, initial=0)))[:, None, None]
        gram[:, range(size), range(size)] += (_WIDEST * self._sizes[:-1]) ** -2
        self._gram, self._best = (
            gram,
            np.column_stack([theta, np.full(count, 2.0)]),
        )  # The residuals count -1.
        to_steps = np.tile(np.diag([*np.ones(size), -1.0]), (count, 1, 1))
        to_steps[:, :-1, -1] = -theta
        self._forms = to_steps.transpose(0, 2, 1) @ gram @ to_steps  # Of theta, with a 1 after it.

    def under(self, choices: Sequence[Roles]) -> list[Outcome]:
        """The groups' own constants are eliminated first, and then the shared ones from the sum."""
        count, size = len(choices), len(self._sizes)
        maps, is_shared = np.zeros((count, size, size)), np.zeros((count, size), bool)
        for index, roles in enumerate(choices):
            maps[index, range(size), (*roles.sources, -1)] = (*roles.factors, 1.0)
            is_shared[index, list(roles.shared)] = True
        is_own = (np.einsum("cii->ci", maps) != 0) & ~is_shared
        is_own[:, -1] = False
        forms = maps.transpose(0, 2, 1)[:, None] @ self._forms @ maps[:, None]
        own, variances = _solved(forms, is_own[:, None])
        common, pooled = _solved((forms - forms @ own).sum(axis=1), is_shared)
        point = (np.eye(size)[-1] - common[:, :, -1])[:, None, :, None]
        theta = (maps[:, None] @ (point - own @ point))[..., 0]
        steps = theta - self._best
        squares = np.einsum("cgi,gij,cgj->c", steps, self._gram, steps)  # Exact, whatever was lost above.
        errors = np.sqrt(np.abs(variances + pooled[:, None]))
        return list(map(Outcome, choices, (squares / 2).tolist(), theta[..., :-1], errors[..., :-1]))

    def descended(
        self, start: Roles, moves: Callable[[Outcome], Iterable[Roles]], price: Callable[[Roles], float]
    ) -> list[Outcome]:
        """The path that takes the best move for as long as any pays."""
        path = self.under([start])
        while choices := list(moves(path[-1])):
            best = min(self.under(choices), key=lambda each: each.nats + price(each.roles))
            if not best.nats + price(best.roles) < path[-1].nats + price(path[-1].roles):
                break
            path.append(best)
        return path


def _solved(matrices: Array, chosen: np.ndarray) -> tuple[Array, Array]:
    """The regression of every column on the chosen ones, and the diagonal of the inverse of those."""
    size, units = chosen.shape[-1], chosen / np.sqrt(np.abs(np.einsum("...ii->...i", matrices)) + 1e-300)
    rows = matrices * units[..., None]
    square = rows * units[..., None, :] + np.eye(size) * (1e-14 + ~chosen)[..., None]
    solved = np.linalg.solve(square, np.concatenate([rows, units[..., None] * np.eye(size)], axis=-1))
    solved *= units[..., None]
    return solved[..., :size], np.einsum("...ii->...i", solved[..., size:])
