"""Forms fitted and linearised on the screen's rows, for proposers that take several steps in one task."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.fitting.effort import GLANCE, REFINE, SETTLE
from wheeler.fitting.engine import fit
from wheeler.fitting.rough import rows_seen
from wheeler.fitting.rows import Rows
from wheeler.forms import OPERATORS, Array, Form, Node
from wheeler.forms.graph import needless_spelling
from wheeler.forms.operators import NUMPY
from wheeler.models.model import Model
from wheeler.models.sample import EXACT, Sample
from wheeler.proposers.proposal import Parent, Values
from wheeler.proposers.sites import Path
from wheeler.proposers.space import Space

_CLOSELY = replace(REFINE, patience=0, keep_branch=True)

Change = tuple[Node, Values]  # A graph to try, and the constants to start from.


@dataclass(frozen=True, eq=False)
class Draft:
    """A form with its constants for each of the workbench's groups."""

    form: Form
    values: Values
    nats: float  # The log-likelihood, less a price for the form's size.


class Site(NamedTuple):
    """A place in a form. Its arrays have a row for each group, and a column for each row of data."""

    path: Path
    node: Node
    value: Array
    slope: Array  # Of the weighted prediction, by the value here.


class Linearised(NamedTuple):
    sites: list[Site]
    basis: Array  # (groups, rows, constants): orthonormal, and spanning what the constants can change.
    residuals: Array  # Weighted, and less their part along the basis.


class Workbench:
    """The rows that the screen sees, as arrays with a row for each group. Padding has no weight."""

    def __init__(self, space: Space):
        assert space.glimpse
        self.inputs, self.groups = space.inputs, space.screened
        rows = Rows.of(space.glimpse)
        self.sizes = np.minimum(rows.sizes, space.rows_each or rows_seen(rows.sizes))
        index = np.arange(self.sizes.max())
        is_row = index < self.sizes[:, None]
        *X, self.y, root_weight = rows.columns[:, rows.spans[:, :1] + index % self.sizes[:, None]]
        self.root_weight, self.columns = root_weight * is_row, dict(zip(self.inputs, X, strict=True))
        offsets = np.append(0, self.sizes.cumsum())
        self.sample = Sample(np.stack(X, axis=2)[is_row], self.y[is_row], offsets, root_weight[is_row] ** 2)
        self._is_close, self.forbids_poles = bool(space.rows_each), space.forbids_poles

    def fit(self, graph: Node, values: Values, seed: int = 0) -> Draft:
        """Constants that have no values are drawn."""
        form, unknown = Form(graph, self.inputs), np.full(len(self.sizes), np.nan)
        theta = np.array([values.get(name, unknown) for name in form.constants]).T
        effort = _CLOSELY if self._is_close else GLANCE if np.isnan(theta).any() else SETTLE
        effort = replace(effort, seed=seed, forbid_poles=self.forbids_poles)
        fits = fit(Model(form), self.sample, effort, theta)
        spare = np.maximum(self.sizes - len(form.constants), 0)
        with np.errstate(divide="ignore"):
            nats = -0.5 * self.sizes @ np.log((fits.loss + EXACT * self.sample.scale) / spare)
        nats -= tuning.NATS_PER_CONSTANT * theta.size + tuning.NATS_PER_COMPLEXITY * (
            form.complexity - needless_spelling(graph)
        )
        return Draft(form, dict(zip(form.constants, fits.theta.T, strict=True)), nats)

    def values_of(self, parent: Parent) -> Values:
        return {name: values[self.groups] for name, values in parent.values.items()}

    def leaves(self, constants: Values) -> Values:
        return self.columns | {name: values[:, None] for name, values in constants.items()}

    def linearised(self, draft: Draft) -> Linearised:
        sites = _sites(_evaluated(draft.form.graph, self.leaves(draft.values)), (), self.root_weight)
        jacobian = np.zeros((*self.y.shape, len(draft.values)))
        for site in sites:
            if site.node.op == "constant":
                jacobian[..., draft.form.constants.index(site.node.value)] += site.slope
        jacobian = finite(jacobian / np.abs(jacobian).max(axis=1, keepdims=True))
        basis, singular, _ = np.linalg.svd(jacobian, full_matrices=False)
        basis *= (singular > 1e-12 * singular[:, :1])[:, None]
        residuals = finite((self.y - sites[0].value) * self.root_weight)[..., None]
        return Linearised(sites, basis, (residuals - basis @ (basis.swapaxes(1, 2) @ residuals))[..., 0])


def dominated_by(nats: Array, sizes: Array) -> Array:
    """For each form, how many are better and hardly larger."""
    order = np.argsort(-nats, kind="stable")
    return no_larger_before(sizes[order] // tuning.SIZE_GRAIN)[order.argsort()]


def no_larger_before(sizes: Array) -> Array:
    """For each size, how many of those before it are no larger."""
    kinds, own = np.unique(sizes, return_inverse=True)
    return (own[:, None] <= np.arange(len(kinds))).cumsum(axis=0)[np.arange(len(own)), own] - 1


def finite(values: Array) -> Array:
    """With 0 for whatever is not."""
    return np.where(np.isfinite(values), values, 0.0)


class _Evaluated(NamedTuple):
    node: Node
    value: Any
    args: list["_Evaluated"]


def _evaluated(node: Node, leaves: Values) -> _Evaluated:
    if not node.args:
        return _Evaluated(node, np.float64(node.value) if node.op == "number" else leaves[node.value], [])
    args, function = [_evaluated(arg, leaves) for arg in node.args], NUMPY[node.op]
    values = [arg.value for arg in args]
    is_long = len(args) > OPERATORS[node.op].arity
    return _Evaluated(node, reduce(function, values) if is_long else function(*values), args)


def _sites(part: _Evaluated, path: Path, slope: Array) -> list[Site]:
    """Every place but the numbers, parents first, by reverse-mode differentiation."""
    node, values = part.node, [arg.value for arg in part.args]
    sites = [Site(path, node, part.value, finite(slope))]
    for index, arg in enumerate(part.args):
        if arg.node.op == "number":
            continue
        inner: Any = 1.0
        if node.op == "multiply":
            inner = reduce(np.multiply, values[:index] + values[index + 1 :])
        elif node.op != "add":
            inner = OPERATORS[node.op].derivatives[index](part.value, *values)
        sites += _sites(arg, (*path, index), slope * inner)
    return sites
