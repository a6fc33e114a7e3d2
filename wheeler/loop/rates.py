"""What a search for differential equations adds to the loop: its first noise, and its proposer."""

from collections.abc import Sequence
from dataclasses import replace

from wheeler.evaluation import systems
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.dynamics.flow import Flow
from wheeler.fitting.reweighting import first_weights
from wheeler.forms.system import System
from wheeler.inference.curves import form_of
from wheeler.inference.learning import Unknown
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose
from wheeler.loop.panel import Panel
from wheeler.models.noise import Noise
from wheeler.models.series import in_units
from wheeler.proposers.rates.catalogue import placings
from wheeler.proposers.rates.constraints import Prices
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.proposer import RateProposer
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.trial import Ground
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry

_RESUMED = 6  # The best systems of a log, which a resumed search starts from.


def begin(
    run: Run, entries: Sequence[Entry], searched: Evaluator, panel: Panel, names: Sequence[str]
) -> tuple[Evaluator, RateProposer]:
    """The evaluator under the noise that all systems are judged by, and the proposer."""
    data, sample = panel.data, searched.on(panel.data).sample
    flow, taken = Flow.of(data), {*data.table.symbols.values()}
    is_closed = all(state in flow.timing.measured for _, state in flow.timing.doses)
    sketch = Sketch.of(data) if is_closed else None
    if not entries:
        searched = searched.under(_first_noise(searched, sketch))
    noise = searched.noise
    system, sample = in_units(systems.at_rest(data), sample, noise)
    if not noise.is_even:
        sample = replace(sample, precision=first_weights(noise, sample))
    ground = Ground(sample, system.units, flow, Prices.of(sample.sizes), taken, searched.population)
    classics = list(placings(flow.timing, data.symbols[0], taken))
    return searched, RateProposer(ground, sketch, names, classics, _best_logged(run, entries, panel))


def _first_noise(searched: Evaluator, sketch: Sketch | None) -> Noise:
    """As the smoothed courses show it. The winner has the last word, when the search ends."""
    scorer, sample = searched.scorer, searched.sample
    has_levels = systems.lacks_levels(searched.noise, scorer, sample)
    if sketch is None:
        return systems.by_size(searched.noise, sample) if has_levels else searched.noise
    if sample.precision is not None or not (has_levels or (searched.learns_noise and sample.series is None)):
        return searched.noise
    is_relative = Unknown.FLOOR in scorer.unknown and scorer.noise.power == 2
    return sketch.noise(scorer.noise, may_grow=Unknown.KIND in scorer.unknown or is_relative)


def _best_logged(run: Run, entries: Sequence[Entry], panel: Panel) -> list[Draft]:
    if len(entries) < 2:
        return []
    ranking = choose(entries, run.manifest.likelihood, PENALIZE).ranking
    drafts = []
    for fit in (run.log[id] for id in ranking[:_RESUMED] if not entries[id].is_baseline):
        system = form_of(fit, panel.data.schema)
        assert isinstance(system, System)
        drafts.append(Draft(system, {}, fit.origin, fit.law).at(fit.theta[panel.groups]))
    return drafts
