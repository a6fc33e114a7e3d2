"""The classic systems of systems.toml, on the columns of some time courses."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from wheeler.data.schema import Timing
from wheeler.fitting.effort import TRIAL
from wheeler.fitting.engine import fit
from wheeler.forms import Array, Form
from wheeler.forms.system import System, parse_system, start_of
from wheeler.models.model import Model
from wheeler.proposers.classics import classic_systems
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.placing import Placed
from wheeler.proposers.rates.sketch import Sketch

_WORSE, _HOPELESS = 2.0, 0.5  # Times the best misfit of a rate to the slopes; and a share of their squares.


def placings(timing: Timing, time: str, taken: Collection[str]) -> Iterator[Draft]:
    """Each classic system that these columns and doses allow, in each order of the columns."""
    measured, hidden = list(timing.measured), {state for _, state in timing.doses} - timing.measured.keys()
    for law in classic_systems():
        if (seen := law.seen_by(len(measured))) and len(hidden) == bool(law.dosed):
            for columns in itertools.permutations(measured):
                placed = Placed(law, dict(zip(seen, columns, strict=True)), taken, min(hidden, default=None))
                system = parse_system(placed.text, (time, *timing.drivers), measured)
                yield Draft(system, {}, "catalogue", law.name, placed.positive)


@np.errstate(all="ignore")
def promising(drafts: Sequence[Draft], sketch: Sketch, best: dict[str, Array]) -> list[Draft]:
    """The systems whose rates follow the splines' slopes about as well as the `best` rates, with starts.

    The closest of all comes in any case, to be shown beside the winner.
    """
    bars = {state: _misfit(sketch, state, sketch.at_middles(rate)) for state, rate in best.items()}
    placed = []
    for draft in drafts:
        values, worst = _regressed(draft.system, sketch, bars)
        if worst < np.inf:
            starts = dict(zip(map(start_of, sketch.states), sketch.starts.T, strict=True))
            lent = {name: sketch.lent(each) for name, each in values.items()}
            placed.append((worst, replace(draft, values=lent | starts)))
    placed.sort(key=lambda each: each[0])
    named = [draft for _, draft in placed if draft.proposal.law]
    chosen = (draft for worst, draft in placed if worst < _WORSE or draft in named[:1])
    return sorted(chosen, key=lambda draft: (draft not in named, len(draft.system.constants)))


def _regressed(system: System, sketch: Sketch, bars: dict[str, float]) -> tuple[dict[str, Array], float]:
    """Each rate in turn, with the constants that it has in common with earlier ones held."""
    values, worst = dict[str, Array](), 0.0
    for state, rate in sorted(system.rates.items(), key=lambda each: len(set(each[1].constants))):
        form, slopes = Form(rate, tuple(sketch.values)), sketch.slopes[state]
        held = {name: values[name] for name in form.constants if name in values}
        theta = (
            fit(Model(form, fixed=held), slopes, TRIAL).theta
            if form.constants
            else np.zeros((len(slopes), 0))
        )
        misfit = _misfit(sketch, state, form.predict(slopes.X, slopes.each(theta)))
        if not misfit < max(_HOPELESS, _WORSE * bars[state]):
            return {}, np.inf
        values, worst = (
            values | dict(zip(form.constants, theta.T, strict=True)),
            max(worst, misfit / bars[state]),
        )
    return values, worst


def _misfit(sketch: Sketch, state: str, predicted: Array) -> float:
    """The share of the slopes' squares that is left, in the typical group."""
    slopes = sketch.slopes[state]
    squares = slopes.sums(slopes.weights * (slopes.y - predicted) ** 2)
    return float(np.median(np.nan_to_num(squares / slopes.scale, nan=np.inf))) + 1e-12
