"""Terms proposed against a fit's residuals.

Adding a small multiple of a feature at some place in a form moves the predictions along a known direction.
What that direction explains of the residuals, beyond what the form's constants can, is a score test. It
takes a few matrix products for all places and features, so thousands of changes are weighed per millisecond,
and only the best are fitted.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from wheeler import tuning
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Node, evaluate
from wheeler.forms.graph import ONE, add, constant, multiply, variable
from wheeler.proposers.evolve import usable_pieces
from wheeler.proposers.proposal import Parent, Proposal, Values, derived, simplified
from wheeler.proposers.protocol import Context
from wheeler.proposers.sites import Path, replaced, sites
from wheeler.proposers.space import Space

FEATURES = (
    "x", "x**2", "x**3", "sqrt(x)", "1/x", "log(x)", "exp(x)", "exp(-x)", "sin(x)", "cos(x)", "abs(x)",
)  # fmt: skip
_STEP = 1e-6  # Relative, for finite differences.
_NEW, _NUDGED = "new constant", "nudged part"  # No identifiers, so no form has them.


def extensions(parent: Parent, island: int, context: Context) -> Iterator[Proposal]:
    return context.space.tool(_Scanner).extensions(parent, island)


class _Scanner:
    """Every feature's values on the groups that the screen looks at."""

    def __init__(self, space: Space):
        assert space.proxy
        self.chosen, self.all_groups = space.screened, len(space.proxy)
        self.inputs = inputs = space.inputs
        rows = Rows.of(space.proxy)[self.chosen]
        self.sizes = np.minimum(rows.sizes, tuning.SCAN_ROWS)
        spans = zip(rows.spans[:, 0], self.sizes, strict=True)
        places = np.concatenate([first + np.arange(size) for first, size in spans])
        *X, self.y, self.root_weight = rows.columns[:, places]
        self.columns = dict(zip(inputs, X, strict=True))
        self.groups = [slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(self.sizes)])]

        singles = list(usable_pieces(dict.fromkeys(FEATURES, 1.0), inputs, np.transpose(X)))
        simplest = sorted(singles, key=lambda feature: feature.size)[: tuning.MOST_PAIRED]
        features = [ONE, *singles, *(multiply(a, b) for a, b in itertools.combinations(simplest, 2))]
        with np.errstate(all="ignore"):
            values = np.array([evaluate(each, self.columns) + np.zeros(len(places)) for each in features])
            values /= np.abs(values).max(axis=1, keepdims=True)
        finite = np.isfinite(values).all(axis=1)
        self.features, self.values = list(itertools.compress(features, finite)), values[finite]
        self.prices = 1 + tuning.FEATURE_PRICE * np.array([feature.size for feature in self.features])

    def extensions(self, parent: Parent, island: int) -> Iterator[Proposal]:
        """The form with one more term or factor, likeliest first."""
        graph, values = simplified(parent.form.graph, parent.values)
        by_row = {name: np.repeat(values[name][self.chosen], self.sizes) for name in graph.constants}
        known = self.columns | by_row
        with np.errstate(all="ignore"):
            changes, directions = self._directions(graph, known)
            gains = self._gains(graph, known, directions) / self.prices
        best = np.argsort(-gains, axis=None, kind="stable")[: tuning.SCAN_CHOICES]
        starts = {**values, _NEW: np.full(self.all_groups, 1e-30)}  # The parent's curve, to begin with.
        used = np.zeros(len(changes), int)
        for change, feature in zip(*np.unravel_index(best, gains.shape), strict=True):
            used[change] += 1
            if used[change] <= tuning.CHOICES_PER_PLACE:
                path, part, scales = changes[change]
                term = multiply(constant(_NEW), self.features[feature])
                new = multiply(part, add(ONE, term)) if scales else add(part, term)
                yield derived(replaced(graph, path, new), starts, self.inputs, "evolve", island)

    def _directions(self, graph: Node, known: Values) -> tuple[list[tuple[Path, Node, bool]], Array]:
        """How the predictions move when something is added at each place, or scales what is there."""
        output = evaluate(graph, known)
        changes, directions, seen = [], [], set()
        for path, part in sites(graph):
            if part.op == "number":
                continue
            value = evaluate(part, known)
            step = _STEP * (np.abs(value) + np.abs(value).mean())
            nudged = evaluate(replaced(graph, path, variable(_NUDGED)), {**known, _NUDGED: value + step})
            slope = (nudged - output) / step
            for scales, direction in ((False, slope), (True, slope * value)):
                direction = np.nan_to_num(direction * self.root_weight, posinf=0, neginf=0)
                direction = direction / np.abs(direction).max()
                # The terms of a sum, or the factors of a product, all move it the same way.
                first = np.abs(direction[self.groups[0]])
                mark = np.round(first / first.max(), 3).tobytes()
                if mark not in seen:
                    seen.add(mark)
                    changes.append((path, part, scales))
                    directions.append(direction)
        return changes, np.nan_to_num(directions)

    def _gains(self, graph: Node, known: Values, directions: Array) -> Array:
        """For each direction and feature: the share of the residuals explained, summed over the groups."""
        output = evaluate(graph, known)
        names = dict.fromkeys(graph.constants)
        nudged = [evaluate(graph, {**known, name: known[name] * (1 + _STEP)}) for name in names]
        jacobian = (np.reshape(nudged, (-1, len(self.y))) - output) * self.root_weight
        residuals = (self.y - output) * self.root_weight
        gains = np.zeros((len(directions), len(self.features)))
        for rows in self.groups:
            if not (np.isfinite(jacobian[:, rows]).all() and np.isfinite(residuals[rows]).all()):
                continue
            basis = np.linalg.qr(jacobian[:, rows].T)[0].T
            left = residuals[rows] - basis.T @ (basis @ residuals[rows])
            along, features = directions[:, rows], self.values[:, rows].T
            whole = along**2 @ features**2
            beyond = whole - sum(((along * vector) @ features) ** 2 for vector in basis)
            share = ((along * left) @ features) ** 2 / (np.maximum(beyond, 0) + 1e-9 * whole) / (left @ left)
            gains -= np.log(1.001 - np.nan_to_num(share).clip(0, 1))
        return gains
