"""What it would cost to share, tie or fix some constants, as the groups' normal equations foretell it."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.inference.merit import Merit, Size
from wheeler.models.sample import Indices
from wheeler.proposers.rates.kernels import constrained
from wheeler.runs.submission import Entry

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

    @property
    def of_gain(self) -> float:
        """A shared constant as a factor."""
        return self.shared + 3 * self.unit

    def of_roles(self, roles: "Roles") -> float:
        return self.own * len(roles.left) - (self.own - self.shared) * len(roles.shared)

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
        size = theta.shape[1]
        gram = gram.copy()
        gram[:, range(size), range(size)] *= 1 + 1e-13
        gram[:, range(size), range(size)] += (_WIDEST * np.abs(theta).mean(axis=0) + 1e-150) ** -2
        self._gram, self._best = gram, np.ascontiguousarray(theta)

    def under(self, roles: Roles) -> Outcome:
        theta, errors = np.zeros((2, *self._best.shape))
        is_shared = np.array([j in roles.shared for j in range(len(roles.sources))], bool)
        sources, factors = np.array(roles.sources, np.int64), np.array(roles.factors, float)
        squares = constrained(self._gram, self._best, sources, factors, is_shared, theta, errors)
        return Outcome(roles, squares / 2 if squares < math.inf else math.inf, theta, errors)

    def descended(
        self, start: Roles, moves: Callable[[Outcome], Iterable[Roles]], price: Callable[[Roles], float]
    ) -> list[Outcome]:
        """The path that takes the best move for as long as any pays."""
        path = [self.under(start)]
        while choices := list(moves(path[-1])):
            best = min(map(self.under, choices), key=lambda each: each.nats + price(each.roles))
            if not best.nats + price(best.roles) < path[-1].nats + price(path[-1].roles):
                break
            path.append(best)
        return path
