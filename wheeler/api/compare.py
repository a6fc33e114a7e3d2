"""`wheeler.compare`: which of several known forms the data supports."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from wheeler.api.keywords import OF_FIT, listing_options, sort_keywords, updated
from wheeler.api.objective import build_scorer
from wheeler.api.quantities import NO_LIKELIHOOD
from wheeler.api.results import FitResult
from wheeler.api.spike_times import for_spikes, recording
from wheeler.api.study import Study
from wheeler.api.write_up import Place, WriteUp
from wheeler.data import Source
from wheeler.errors import InputError
from wheeler.evaluation.counts import as_mean_rates
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.scorers import SCORERS
from wheeler.evaluation.spikes import spike_train
from wheeler.forms import Form
from wheeler.forms.graph import call, number
from wheeler.inference.comparison import Contest
from wheeler.inference.learning import Unknown
from wheeler.inference.nesting import Family
from wheeler.reports import comparison, outline
from wheeler.reports.blocks import Section
from wheeler.reports.figures.look import Look
from wheeler.runs.options import DataOptions, FitOptions

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from wheeler.reports.figures.gallery import Gallery


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(WriteUp):
    """Rival forms, fitted to the same rows under the same noise. `fits` has each, in the order given."""

    fits: Sequence[FitResult]
    contest: Contest

    @property
    def best(self) -> FitResult:
        """The fit of the form with the least AICc."""
        return self.fits[self.contest.best]

    @property
    def table(self) -> "pd.DataFrame":
        """By form: its log-likelihood, criteria, weight and lack of fit."""
        return self._table().to_pandas()

    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        return comparison.sections(self.contest)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        tests = [
            {"smaller": each.smaller, "larger": each.larger, **each.test._asdict()}
            for each in self.contest.nested
        ]
        document = {
            "forms": comparison.records(self.contest),
            "tests": tests,
            "best": self.contest.best,
            "noise": self.contest.footing.noise,
            "dispersion": self.contest.footing.dispersion,
            "conclusion": comparison.conclusion(self.contest),
        }
        return dict(msgspec.json.decode(msgspec.json.encode(document, enc_hook=float)))

    def to_latex(self) -> str:
        from wheeler.reports.latex import sections_to_latex

        return sections_to_latex(self.sections())

    def to_python(self) -> str:
        """That of the best form."""
        return self.best.to_python()

    def report(self, out: Place | None = None, *, figures: Place | None = None, **look: Any) -> Path:
        """Write the comparison and the best form's fit as one page, and return its path."""
        return self.best.report(out, figures=figures, preface=self, **look)

    def _gallery(self, look: Look, groups: Sequence[Any] | None = None) -> "Gallery":
        from wheeler.reports.figures.rivals import can_be_compared, rivals

        figures, others = self.best._gallery(look, groups), [fit for fit in self.fits if fit is not self.best]
        if not can_be_compared(laws := [fit.curves[0] for fit in (self.best, *others)]):
            return figures
        chosen = None if groups is None else self.best._find(groups)
        return {"forms": lambda: rivals(laws, look, chosen), **figures}

    def _table(self) -> "pa.Table":
        from wheeler.reports.tidy import records_table

        return records_table(comparison.records(self.contest))


@listing_options(*OF_FIT)
def compare(
    data: Source,
    form: Sequence[str] = (),
    *,
    forms: Sequence[str] = (),
    scorer: Any = None,
    optimizer: Any = None,
    spike_times: "Source | None" = None,
    **keywords: Any,
) -> Comparison:
    """Fit rival forms to the same rows under the same noise, and weigh them by their likelihood.

    `form`, or `forms`, has formulas and names of laws. The options are those of `fit`, and one that names a
    constant applies to each form that has it. Spike trains are weighed by their mean rates.
    """
    texts = [text for each in (form, forms) for text in ([each] if isinstance(each, str) else each)]
    if len(texts) < 2:
        raise InputError("compare needs two forms or more. Give --form for each.")
    given, points = sort_keywords(keywords, OF_FIT)
    roles = updated(DataOptions(), given)
    if spike_times is not None:
        (data, roles), scorer = recording(data, spike_times, roles), for_spikes(scorer, points)
    study = Study.of(
        data, texts, roles, updated(FitOptions(), given), build_scorer(scorer, optimizer, **points)
    )
    if study.evaluator.scorer.bind is spike_train:
        study = _by_mean_rates(study)
    built = study.evaluator.scorer

    def weighed(fits: list[FitResult]) -> Comparison:
        if not all(each.curves[0].has_bands or each.fitted.failed.all() for each in fits):
            raise InputError(
                f"The forms cannot be compared: {NO_LIKELIHOOD}. Rank them with search --proposers none."
            )
        families = [Family(model, each.curves[0]) for model, each in zip(study.models, fits, strict=True)]
        return Comparison(fits, Contest(families, Unknown.LEVELS in built.unknown, study.effort))

    if len({model.transform for model in study.models}) > 1:  # Each form's left side is then its noise.
        return weighed([study.fit(model, Unknown.NOTHING) for model in study.models])
    first = weighed([study.fit(model, built.unknown) for model in study.models])
    noise, fits = first.contest.likeliest_noise(), list(first.fits)
    for place, (model, own) in enumerate(zip(study.models, first.fits, strict=True)):
        if own.fitted.noise != noise:
            refit = study.fit(replace(model, noise=noise), Unknown.NOTHING)
            fits[place] = replace(refit, submission=replace(refit.fitted, misses=own.fitted.misses))
    return first if fits == first.fits else weighed(fits)


def _by_mean_rates(study: Study) -> Study:
    """A distance between trains has no likelihood, but the number of spikes under each stimulus has."""
    logging.getLogger("wheeler").info("The forms are fitted to each trace's mean rate under each stimulus.")
    rates = as_mean_rates(study.evaluator.dataset, study.evaluator.nearest.sample)
    study = replace(study, evaluator=Evaluator(rates, SCORERS["mse"]))
    sample, models, laws = study.evaluator.sample, [], dict(study.laws)
    for model in study.models:
        form, theta = model.form, study.fit(model, Unknown.NOTHING).fitted.theta
        if isinstance(form, Form) and (form.predict(sample.X, sample.each(theta)) < 0).any():
            form = replace(form, graph=call("maximum", form.graph, number(0)))  # The cell is silent there.
            laws[form.expression] = laws[model.form.expression]
        models.append(replace(model, form=form))
    return replace(study, models=tuple(models), laws=laws)
