"""What each term of a library would add to a rate, for all of them in one product of matrices."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wheeler.forms import Array
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.constraints import Prices
from wheeler.proposers.rates.kernels import orthogonalise
from wheeler.proposers.rates.regression import Part, Regression, Regressor
from wheeler.proposers.rates.terms import Term


class Scan:
    """A column for each place that a term's inner constants may start from. Use it under `np.errstate`."""

    def __init__(self, values: Mapping[str, Array], balance: Balance, terms: Sequence[Term], prices: Prices):
        self.regressor, self.prices, self._terms = Regressor(balance, values), prices, terms
        blocks = [self.regressor.integrals(term.at(values, term.starts[:, None])) for term in terms]
        columns = np.nan_to_num(np.concatenate(blocks, axis=1), posinf=0, neginf=0)
        self._lengths = np.sqrt((columns**2).sum(axis=2)) + 1e-300
        self._columns = columns / self._lengths[:, :, None]
        self._firsts = np.cumsum([0, *(len(term.starts) for term in terms)])
        self._least_prices = np.array([self.least_price(term) for term in terms])
        self._is_curved = np.array([bool(term.names) for term in terms])

    def price_of_size(self, term: Term) -> float:
        return self.prices.unit * term.size

    def least_price(self, term: Term) -> float:
        """With all its constants shared."""
        return self.price_of_size(term) + self.prices.shared * (1 + len(term.names))

    def simplest(self, count: int) -> list[int]:
        return [index for index, term in enumerate(self._terms) if term.is_monomial][:count]

    def part(self, index: int, place: int = 0) -> Part:
        term = self._terms[index]
        return Part(term, np.tile(term.starts[place], (len(self._lengths), 1)))

    def additions(self, fitted: Regression, count: int, room: float) -> Iterator[tuple[float, Part]]:
        """The best so many with inner constants, and without, each with the change in cost that it promises.

        `room` is the most that they may cost.
        """
        is_open = (self._least_prices < room) & ~np.isin(range(len(self._terms)), self._places(fitted))
        if not is_open.any():
            return
        by_column = self._changes(fitted, self._firsts[np.flatnonzero(is_open)[-1] + 1])
        changes = np.minimum.reduceat(by_column, self._firsts[self._firsts < len(by_column)])
        changes = np.where(is_open[: len(changes)], changes + self._least_prices[: len(changes)], np.inf)
        for is_curved in (False, True):
            kind = np.flatnonzero((self._is_curved[: len(changes)] == is_curved) & np.isfinite(changes))
            for index in kind[np.argsort(changes[kind], kind="stable")[:count]].tolist():
                place = by_column[self._firsts[index] : self._firsts[index + 1]].argmin()
                yield float(changes[index]), self.part(index, int(place))

    def _places(self, fitted: Regression) -> list[int]:
        return [self._terms.index(part.term) for part in fitted.parts]

    def _changes(self, fitted: Regression, end: int) -> Array:
        """In the misfit, for each of the first columns: with one coefficient, or a dearer one a group."""
        balance, basis, lengths = self.regressor.balance, fitted.columns.copy(), self._lengths[:, :end]
        orthogonalise(basis, basis.shape[1] - 1, np.zeros(fitted.theta.shape))
        products = basis @ self._columns[:, :end].transpose(0, 2, 1)
        pull, left = products[:, -1], (1 - (products[:, :-1] ** 2).sum(axis=1)).clip(1e-11)
        squares = (basis[:, -1:] ** 2).sum(axis=2)
        own = balance.nats((squares - pull**2 / left).clip(0).T) + self.prices.own - self.prices.shared
        weights = lengths / np.maximum(squares / balance.counts[:, None], 1)
        common = lengths * (weights * pull).sum(axis=0) / (weights * lengths * left).sum(axis=0)
        shared = balance.nats((squares - 2 * common * pull + common**2 * left).clip(0).T)
        return np.nan_to_num(np.fmin(own, shared) - balance.nats(squares[:, 0]), nan=np.inf)
