"""Which constants depend on which of the groups' attributes: forward selection, with the groups as the units.

A column is always tested in a model where it may act on every constant. If it were tried on one at a time,
its effect on another constant would leak into that one through their correlation.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from wheeler.fitting.population.cohort import CLOSE, FINE, PopulationFit
from wheeler.fitting.population.mixed import DETERMINED
from wheeler.inference.terms import terms_for
from wheeler.models.population import FALSE_ALARMS, Effect, Term

_FEWEST_SPARE = 2  # Groups, beyond a constant's coefficients.
_ALIKE = 2.0  # Nats within which the data cannot tell two columns apart.
_SHIFT = 1.0  # Standard errors by which a kept effect may move, when its column's others are left out.


class Link(NamedTuple):
    """A constant, and a column that it may depend on."""

    constant: str
    column: str


Tests = dict[Link, list[Effect]]  # A link has an effect for each level but the first, or else one.


class Selection(NamedTuple):
    """A population's fit after its covariates have been tested."""

    fit: PopulationFit  # With the terms that are kept.
    effects: tuple[Effect, ...] = ()
    tests: int = 0
    notes: tuple[str, ...] = ()


def select_covariates(fit: PopulationFit) -> Selection:
    """Tests each attribute of the fit's cohort on each constant that is drawn."""
    population, terms, notes = fit.population, dict[Link, tuple[Term, ...]](), []
    scales = {
        name: bool(population.is_log[j])
        for j, name in enumerate(population.constants)
        if population.is_drawn[j]
    }
    for column, values in fit.cohort.attributes.items():
        by_constant, remarks = terms_for(column, values[fit.found], scales)
        terms |= {Link(constant, column): each for constant, each in by_constant.items()}
        notes += remarks
    candidates = _Candidates(terms)
    fit, kept, tests = candidates.forward(fit)
    notes += candidates.doubts(fit, kept, tests)
    for column in dict.fromkeys(link.column for link in kept):
        fit, remarks = candidates.trimmed(fit, column, kept, tests)
        notes += remarks
    if kept:
        fit = fit.improved(FINE)
        tests |= {link: candidates.test(fit, link, kept=True) for link in kept}
    links = [Link(constant, column) for constant in scales for column in fit.cohort.attributes]
    effects = [effect for link in links for effect in tests.get(link, [Effect(**link._asdict())])]
    return Selection(fit, tuple(effects), len(terms), tuple(notes))


@dataclass(frozen=True)
class _Candidates:
    """The links that can be tested, each with its terms."""

    terms: dict[Link, tuple[Term, ...]]

    @property
    def threshold(self) -> float:
        return FALSE_ALARMS / max(len(self.terms), 1)

    def forward(self, fit: PopulationFit) -> tuple[PopulationFit, list[Link], Tests]:
        """Adds the surest link, refits, and tests all again. The fit has every link of the kept columns."""
        kept, dropped = list[Link](), set[Link]()
        while True:
            columns, tests = {link.column for link in kept}, Tests()
            for column in dict.fromkeys(link.column for link in self.terms):
                trial = self.having(fit, self.of(*columns, column))
                tests |= {link: self.test(trial, link) for link in self.of(column)}
            ranked = sorted(tests, key=lambda link: _p(tests[link]))
            sure = [link for link in ranked if _p(tests[link]) < self.threshold and link not in dropped]
            # What an earlier column seemed to explain may belong to a later one.
            if failing := [link for link in ranked if link in kept and link not in sure]:
                kept.remove(failing[-1])
                dropped.add(failing[-1])
            elif new := [link for link in sure if link not in kept]:
                kept.append(new[0])
            else:
                return fit, kept, tests
            if (now := {link.column for link in kept}) != columns:
                fit = self.having(fit, self.of(*now)).improved(CLOSE)

    def trimmed(
        self, fit: PopulationFit, column: str, kept: list[Link], tests: Tests
    ) -> tuple[PopulationFit, list[str]]:
        """The fit without the column's links that were not kept, unless that would distort the others."""
        if not (idle := [link for link in self.of(column) if link not in kept]):
            return fit, []
        present = [link for link, terms in self.terms.items() if terms[0] in fit.population.terms]
        trial = self.having(fit, set(present) - set(idle)).improved(CLOSE)
        if all(self._is_like(self.test(trial, link), tests[link]) for link in kept):
            return trial, []
        names = ", ".join(link.constant for link in idle)
        return fit, [
            f"{column} stays in the model for {names} too. No effect is shown there, "
            "but leaving it out would distort what is kept, since the constants are correlated."
        ]

    def doubts(self, fit: PopulationFit, kept: list[Link], tests: Tests) -> Iterator[str]:
        """Which columns could not be tested, and which would serve as well as one that is kept."""
        columns = list(dict.fromkeys(link.column for link in kept))
        others = [each for each in dict.fromkeys(link.column for link in self.terms) if each not in columns]
        for column in others:
            if any(tests[link][0].p is None for link in self.of(column)):
                yield f"{column} could not be tested: there are too few groups, or it repeats another."
        best = self.having(fit, kept).linear_evidence
        for link in kept:
            for rival in (link._replace(column=column) for column in others):
                if self.having(fit, {*kept, rival} - {link}).linear_evidence > best - _ALIKE:
                    yield f"For {link.constant}, the data cannot tell {link.column} from {rival.column}."

    def of(self, *columns: str) -> list[Link]:
        return [link for link in self.terms if link.column in columns]

    def having(self, fit: PopulationFit, links: Collection[Link]) -> PopulationFit:
        """The fit with just these links, refitted to the rows as they are now linearised."""
        terms = tuple(term for link, terms in self.terms.items() if link in links for term in terms)
        population = fit.population.having(terms)
        design = population.design(fit.cohort.attributes, len(fit.found))
        mixed = replace(fit.mixed, population=population, design=design)
        return replace(fit, mixed=mixed.settled(fit.noise_is_given))

    def test(self, fit: PopulationFit, link: Link, kept: bool = False) -> list[Effect]:
        """Wald's F test of the link's terms together."""
        mixed, population, terms = fit.mixed, fit.population, self.terms[link]
        places = np.array([len(population.constants) + population.terms.index(term) for term in terms])
        j = population.owners[places[0]]
        groups = (fit.found & (mixed.design.missing_variance[:, places[0]] == 0)).sum()
        freedom = int(groups - (population.owners == j).sum())
        if freedom < _FEWEST_SPARE or mixed.is_determined[places].min() < DETERMINED:
            return [Effect(constant=link.constant, column=link.column, kept=kept)]
        values = population.coefficients[places]
        covariance = mixed.coefficient_covariance[places[:, None], places]
        p = float(fdtrc(len(terms), freedom, values @ np.linalg.solve(covariance, values) / len(terms)))
        unit, reach = 1.0 if population.is_log[j] else population.units[j], float(stdtrit(freedom, 0.975))
        errors = unit * np.sqrt(covariance.diagonal())
        return [
            Effect(
                **{key: getattr(term, key) for key in ("constant", "column", "level", "shape", "reference")},
                value=value,
                error=error,
                p=p,
                kept=kept,
                interval=(value - reach * error, value + reach * error),
            )
            for term, value, error in zip(terms, (unit * values).tolist(), errors.tolist(), strict=True)
        ]

    def _is_like(self, new: list[Effect], old: list[Effect]) -> bool:
        return _p(new) < self.threshold and all(
            abs((a.value or 0) - (b.value or 0)) < _SHIFT * (b.error or 0)
            for a, b in zip(new, old, strict=True)
        )


def _p(effects: list[Effect]) -> float:
    return 1.0 if effects[0].p is None else effects[0].p
