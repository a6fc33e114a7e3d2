"""What a rate costs, once the groups share those of its constants that they can."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.proposers.rates.constraints import Outcome, Prices, Quadratic, Roles
from wheeler.proposers.rates.regression import Regression
from wheeler.proposers.rates.scan import Scan
from wheeler.proposers.rates.terms import Term

_VAGUE = 0.3
_ROUNDS, _CLOSE = 3, 2.0  # The second is in nats.


@dataclass(frozen=True, eq=False)
class Rate:
    """A state's rate as the screen sees it."""

    regression: Regression
    quadratic: Quadratic  # In the coefficients alone, as is the outcome.
    outcome: Outcome
    shared: frozenset[int]  # Among all its constants.
    misfit: float  # In nats, as is the price.
    price: float

    @property
    def cost(self) -> float:
        return self.misfit + self.price

    @cached_property
    def terms(self) -> frozenset[Term]:
        return frozenset(part.term for part in self.regression.parts)

    @property
    def needs_sharing(self) -> bool:
        """Whether a group alone would leave its constants vague. If not, a joint fit can wait."""
        free = self.quadratic.under(Roles.free(len(self.terms)))
        is_curved = any(term.names for term in self.terms)
        return is_curved or bool((free.errors > _VAGUE * np.abs(self.outcome.theta)).any())

    @property
    def theta(self) -> Array:
        return np.hstack([self.outcome.theta, self.regression.theta[:, len(self.terms) :]])


def priced(fitted: Regression, scan: Scan, goal: float) -> Rate:
    """Sharing an inner constant is foretold by linearising, and is then tried if it may reach the `goal`."""
    best, count = _with_inner_fixed(fitted, frozenset(), scan), len(fitted.parts)
    for _ in range(_ROUNDS if fitted.theta.shape[1] > count else 0):
        forecast, roles, theta = _foretold(fitted, scan)
        if forecast > min(goal, best.cost - _CLOSE) or not (
            moved := scan.regressor.at(fitted.moved(theta[:, count:]))
        ):
            break
        fitted, shared = moved, frozenset(j for j in roles.shared if j >= count)
        best = min(best, _with_inner_fixed(fitted, shared, scan), key=lambda rate: rate.cost)
    return best


def _with_inner_fixed(fitted: Regression, shared: frozenset[int], scan: Scan) -> Rate:
    count, prices = len(fitted.parts), scan.prices
    quadratic = _quadratic(fitted, fitted.theta[:, :count], fitted.columns[:, [*range(count), -1]], scan)
    path = quadratic.descended(Roles.free(count), _sharings, prices.of_roles)
    first, last = path[0], path[-1]
    roles = Roles.free(fitted.theta.shape[1])._replace(shared=last.roles.shared | shared)
    misfit = float(scan.regressor.balance.nats(fitted.squares)) + last.nats - first.nats
    price = prices.of_roles(roles) + sum(scan.price_of_size(term) for term, _ in fitted.parts)
    price -= _saved_by_ones(last, prices)
    return Rate(fitted, quadratic, last, roles.shared, misfit if misfit < math.inf else math.inf, price)


def _saved_by_ones(outcome: Outcome, prices: Prices) -> float:
    """A coefficient that the data pins at 1 will be left out, and then pays only part of its price."""
    common = sorted(outcome.roles.shared) if len(outcome.theta) > 1 else outcome.roles.left
    gaps, errors = np.abs(outcome.theta[0, common]) - 1, outcome.errors[0, common]
    savings = prices.of_gain * (1 - tuning.PINNED_SHARE) - (gaps / errors) ** 2 / 2
    return float(savings.sum(where=(errors < tuning.PINNED) & (savings > 0)))


def _foretold(fitted: Regression, scan: Scan) -> tuple[float, Roles, Array]:
    """In logarithms where it can be. Otherwise a term's slope could stand in for a coefficient of 0."""
    theta, prices, terms = fitted.theta, scan.prices, [term for term, _ in fitted.parts]
    is_log = np.concatenate([[bool(term.names) for term in terms], *(term.units == 0 for term in terms)])
    is_log &= (theta * theta[0] > 0).all(axis=0)
    columns = fitted.columns.copy()
    columns[:, :-1] *= np.where(is_log, theta, 1.0)[:, :, None]
    places = np.where(is_log, np.log(np.abs(theta / theta[0])) + 1, theta)
    last = _quadratic(fitted, places, columns, scan).descended(
        Roles.free(len(is_log)), _sharings, prices.of_roles
    )[-1]
    balance = scan.regressor.balance
    before = np.minimum(fitted.squares, balance.counts).sum() / 2
    misfit = float(balance.nats(fitted.squares)) + last.nats - before
    cost = misfit + prices.of_roles(last.roles) + sum(map(scan.price_of_size, terms))
    return cost, last.roles, np.where(is_log, theta[0] * np.exp(last.theta - 1), last.theta)


def _quadratic(fitted: Regression, theta: Array, columns: Array, scan: Scan) -> Quadratic:
    variances = np.maximum(fitted.squares / scan.regressor.balance.counts, 1)
    return Quadratic(theta, columns @ columns.transpose(0, 2, 1) / variances[:, None, None])


def _sharings(outcome: Outcome) -> list[Roles]:
    roles = outcome.roles
    return [roles.sharing(j) for j in roles.left if j not in roles.shared and len(outcome.theta) > 1]
