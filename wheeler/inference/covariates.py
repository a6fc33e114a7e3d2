"""Which constants depend on which of the groups' attributes: forward selection, with the groups as the units.

A column is always tested in a model where it may act on every constant. If it were tried on one at a time,
its effect on another constant would leak into that one through their correlation.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy.special import fdtrc, stdtrit

from wheeler.fitting.population.cohort import CLOSE, FINE, PopulationFit
from wheeler.fitting.population.mixed import Mixed
from wheeler.models.population import FALSE_ALARMS, Attributes, Effect, Population, Term, as_words

_FEWEST_SPARE = 2  # Groups, beyond a constant's coefficients.
_MOST_CODES, _MOST_LEVELS = 6, 30
_ALIKE = 2.0  # Nats within which the data cannot tell two columns apart.

Link = tuple[str, str]  # A constant, and a column.


class Selection(NamedTuple):
    fit: PopulationFit  # With the terms that are kept.
    effects: tuple[Effect, ...] = ()
    tests: int = 0
    notes: tuple[str, ...] = ()


def select_covariates(fit: PopulationFit) -> Selection:
    """Tests each attribute of the fit's cohort on each constant that is drawn."""
    attributes, population, notes = fit.cohort.attributes, fit.population, list[str]()
    drawn = [
        name for name, is_drawn in zip(population.constants, population.is_drawn, strict=True) if is_drawn
    ]
    candidates = {}
    for column, values in attributes.items():
        terms, note = _terms(column, values[fit.found], population, drawn)
        candidates |= terms
        notes += note
    threshold = FALSE_ALARMS / max(len(candidates), 1)

    kept, seen = list[Link](), set[frozenset[Link]]()
    while True:
        seen.add(frozenset(kept))
        tests = _test_all(fit, candidates, kept)
        p = {link: _p(effects) for link, effects in tests.items()}
        # What an earlier column seemed to explain may belong to a later one.
        changes = [
            [each for each in kept if each != link]
            for link in sorted(kept, key=p.__getitem__)[::-1]
            if p[link] > threshold
        ]
        changes += [
            [*kept, link] for link in sorted(p, key=p.__getitem__) if link not in kept and p[link] < threshold
        ]
        if (chosen := next((each for each in changes if frozenset(each) not in seen), None)) is None:
            break
        kept = chosen
        fit = replace(fit, mixed=_with(fit, candidates, kept)).improved(CLOSE)
    if len(seen) > 1:
        fit = fit.improved(FINE)

    tests |= {link: _test(fit.mixed, fit.found, candidates[link], kept=True) for link in kept}
    notes += [note for link in kept for note in _rivals(fit, candidates, kept, link)]
    for column in attributes:
        if any(link[1] == column and effects[0].p is None for link, effects in tests.items()):
            notes.append(
                f"{column} could not be tested on every constant: there are too few groups, or it repeats a column that is kept."
            )
    effects = [
        effect
        for constant in drawn
        for column in attributes
        for effect in tests.get((constant, column), [Effect(constant=constant, column=column)])
    ]
    return Selection(fit, tuple(effects), len(candidates), tuple(notes))


def _terms(
    column: str, values: np.ndarray, population: Population, drawn: list[str]
) -> tuple[dict[Link, tuple[Term, ...]], list[str]]:
    """The terms by which each constant might depend on a column, and what the user should know of it."""
    notes, words = [], as_words(values)
    counts = Counter(words[words != ""])
    if missing := len(words) - counts.total():
        notes.append(
            f"{column} is missing for {missing:,} of {len(words):,} groups. They count for the population, and not for its effect."
        )
    if len(counts) < 2:
        return {}, [f"{column} was not tested: it has no two values among the groups."]
    shapes: list[list[dict[str, Any]]]
    if values.dtype == float and not _is_coded(values[np.isfinite(values)]):
        median = float(
            f"{np.nanmedian(values):.3g}"
            if np.nanstd(values) > 0.01 * abs(np.nanmedian(values))
            else np.nanmedian(values)
        )
        shapes = [[{"shape": "slope", "reference": median}]] * 2
        if np.nanmin(values) > 0:
            shapes[True] = [{"shape": "power", "reference": median}]
    else:
        levels = sorted((level for level in counts if counts[level] > 1), key=_in_natural_order)
        if lone := sorted(counts.keys() - set(levels), key=_in_natural_order):
            named = ", ".join(map(repr, lone[:3])) + " and others" * (len(lone) > 3)
            notes.append(
                f"In {column}, {named} is left out of the test: with only one group, a level's effect cannot be told from that group's own."
            )
        if not 2 <= len(levels) <= _MOST_LEVELS:
            return {}, [
                *notes,
                f"{column} was not tested: it needs from 2 to {_MOST_LEVELS} levels that each have two groups or more.",
            ]
        others = {level: tuple(each for each in levels if each != level) for level in levels[1:]}
        shapes = [
            [
                {"shape": "level", "reference": levels[0], "level": level, "others": others[level]}
                for level in others
            ]
        ] * 2
    terms = {}
    for name in drawn:
        is_log = bool(population.is_log[population.constants.index(name)])
        terms[name, column] = tuple(
            _measured(Term(constant=name, column=column, **shape), {column: values})
            for shape in shapes[is_log]
        )
    return terms, notes


def _is_coded(numbers: np.ndarray) -> bool:
    """Whether numbers stand for levels: there are only two, or they count 0, 1, 2 or 1, 2, 3 a little way."""
    distinct = np.unique(numbers)
    counts_up = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return len(distinct) == 2 or bool(counts_up and len(distinct) <= min(_MOST_CODES, len(numbers) / 2))


def _in_natural_order(level: str) -> list[tuple[float, str]]:
    """So that 5 mg comes before 10 mg."""
    parts = re.split(r"(^-?\d+\.?\d*|\d+\.?\d*)", level)
    return [
        (float(part), part) if place % 2 else (0.0, part.casefold()) for place, part in enumerate(parts)
    ] + [(0.0, level)]


def _measured(term: Term, attributes: Attributes) -> Term:
    values = term.values(attributes)
    return msgspec.structs.replace(term, mean=float(np.nanmean(values)), variance=float(np.nanvar(values)))


def _with(fit: PopulationFit, candidates: dict[Link, tuple[Term, ...]], links: list[Link]) -> Mixed:
    """The linearised model that has just these links."""
    population = fit.population.having(
        tuple(term for link in candidates if link in links for term in candidates[link])
    )
    design = population.design(fit.cohort.attributes, len(fit.found))
    return replace(fit.mixed, population=population, design=design).settled(fit.noise_is_given)


def _test_all(
    fit: PopulationFit, candidates: dict[Link, tuple[Term, ...]], kept: list[Link]
) -> dict[Link, list[Effect]]:
    tests = {}
    for column in dict.fromkeys(column for _, column in candidates):
        links = [link for link in candidates if link[1] == column]
        mixed = _with(fit, candidates, [*kept, *links])
        tests |= {link: _test(mixed, fit.found, candidates[link], kept=False) for link in links}
    return tests


def _test(mixed: Mixed, found: np.ndarray, terms: tuple[Term, ...], kept: bool) -> list[Effect]:
    """Wald's F test of one link's terms together."""
    population, size = mixed.population, len(mixed.population.constants)
    places = np.array([size + population.terms.index(term) for term in terms])
    j = population.owners[places[0]]
    freedom = int((found & (mixed.design.doubt[:, places[0]] == 0)).sum() - (population.owners == j).sum())
    if freedom < _FEWEST_SPARE or mixed.is_determined[places].min() < 0.99:
        return [Effect(constant=terms[0].constant, column=terms[0].column, kept=kept)]
    values, covariance = (
        population.coefficients[places],
        mixed.coefficient_covariance[places[:, None], places],
    )
    p = float(fdtrc(len(terms), freedom, values @ np.linalg.solve(covariance, values) / len(terms)))
    unit, reach = 1.0 if population.is_log[j] else population.units[j], stdtrit(freedom, 0.975)
    return [
        Effect(
            **{key: getattr(term, key) for key in ("constant", "column", "level", "shape", "reference")},
            value=value,
            error=error,
            p=p,
            kept=kept,
            interval=(float(value - reach * error), float(value + reach * error)),
        )
        for term, value, error in zip(
            terms, (unit * values).tolist(), (unit * np.sqrt(covariance.diagonal())).tolist(), strict=True
        )
    ]


def _p(effects: list[Effect]) -> float:
    return 1.0 if effects[0].p is None else effects[0].p


def _rivals(
    fit: PopulationFit, candidates: dict[Link, tuple[Term, ...]], kept: list[Link], link: Link
) -> list[str]:
    """Says so if another column would explain the constant about as well."""
    best, others = fit.mixed.linear_log_likelihood().sum(), [each for each in kept if each != link]
    return [
        f"For {link[0]}, the data cannot tell {link[1]} from {rival[1]}: either explains it about as well."
        for rival in candidates
        if rival[0] == link[0]
        and rival not in kept
        and _with(fit, candidates, [*others, rival]).linear_log_likelihood().sum() > best - _ALIKE
    ]
