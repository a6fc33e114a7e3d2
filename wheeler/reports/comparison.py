"""What is said of rival forms."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wheeler.inference.comparison import Contest
from wheeler.reports import outline
from wheeler.reports.adequacy import REJECTED, noise_text
from wheeler.reports.blocks import (
    Block,
    Column,
    Estimate,
    Formula,
    Section,
    TableBlock,
    listed,
    p_text,
    p_value,
)
from wheeler.reports.quantities import statistic_text
from wheeler.runs.submission import Submission

_TIED, _DECISIVE = 2.0, 10.0  # Differences in AICc, as Burnham and Anderson (2002) read them.
_SIGNIFICANT = 0.05


def sections(contest: Contest) -> list[Section]:
    found = [
        Section("Forms", [_forms(contest), *outline.legend(contest.families[0].curves.data.schema)]),
        Section("Comparison", [_criteria(contest), *_remarks(contest)]),
        Section("Nested forms", list(_tests(contest))),
        Section("Conclusion", [conclusion(contest)]),
    ]
    return [section for section in found if section.blocks]


def records(contest: Contest) -> list[dict[str, Any]]:
    """A row of the table for each form, in the order given. NaN stands for what a form lacks."""
    return [
        {
            "expression": fitted.expression,
            "law": fitted.law,
            **contest.criteria[place]._asdict(),
            "delta_aicc": contest.behind[place],
            "weight": contest.weights[place],
            "lack_of_fit_p": fitted.overall.get("lack_of_fit_p", math.nan),
            "failure": None if place in contest.rivals else _failure(contest, place),
        }
        for place, fitted in enumerate(_fits(contest))
    ]


def conclusion(contest: Contest) -> str:
    best, fitted = contest.best, _fits(contest)[contest.best]
    name, behind = _name(contest, best), contest.behind
    others = [
        at for at in np.argsort(behind).tolist() if np.isfinite(behind[at]) and contest.originals[at] != best
    ]
    tied = [at for at in others if behind[at] < _TIED]
    if np.isnan(behind[best]):
        return "There are too few rows to compare these forms."
    if tied:
        finding = f"by AICc the data cannot tell {name} from {' or '.join(_name(contest, at) for at in tied)}"
        finding += _tie_break(contest, [best, *tied])
    elif others:
        strength, gap = "clearly " * bool(behind[others[0]] >= _DECISIVE), behind[others[0]]
        finding = f"the data {strength}favours {name} over {_name(contest, others[0])}, by {gap:,.1f} in AICc"
    elif len(set(contest.originals)) == 1:
        finding = "these forms are one model, and the data cannot choose among its spellings"
    else:
        finding = f"{name} is the only model that could be weighed"
    if (p := fitted.overall.get("lack_of_fit_p", 1.0)) < REJECTED or fitted.misses:
        finding += ", but even the best misses the data" + f" (lack of fit, {p_value(p)})" * (p < REJECTED)
    return f"{finding[0].upper()}{finding[1:]}."


def _tie_break(contest: Contest, tied: list[int]) -> str:
    """Of forms that tie, the simplest is preferred, unless a test of nested forms rejects it."""
    (fewest, simplest), (next_fewest, _), *_ = sorted((contest.criteria[at].parameters, at) for at in tied)
    against = [each.test.p for each in contest.nested if each.smaller == simplest and each.larger in tied]
    if min(against, default=1.0) < _SIGNIFICANT:
        return f", though a test counts against form {simplest + 1} ({p_value(min(against))})"
    return f", so prefer form {simplest + 1}, which has fewer constants" * (fewest < next_fewest)


def _fits(contest: Contest) -> list[Submission]:
    return [family.curves.fitted for family in contest.families]


def _name(contest: Contest, place: int) -> str:
    law = _fits(contest)[place].law
    return f"form {place + 1}" + f" ({law})" * bool(law)


def _numbers(contest: Contest) -> Column:
    return Column("Form", [str(place + 1) for place in range(len(contest.families))], numeric=True)


def _forms(contest: Contest) -> TableBlock:
    fits, target = _fits(contest), contest.families[0].curves.data.schema.target_symbol
    formulas = [each.sides.text if each.sides else Formula(each.expression or "", target) for each in fits]
    table = [
        _numbers(contest),
        Column("Law", [fitted.law or "" for fitted in fits]),
        Column("Shared", [", ".join(fitted.shared) for fitted in fits]),
        Column("Formula", formulas),
    ]
    return TableBlock([column for column in table if any(column.cells)])


def _criteria(contest: Contest) -> TableBlock:
    rows, table = records(contest), [_numbers(contest)]
    shown: dict[str, tuple[str, Callable[[float], str]]] = {
        "parameters": ("Constants", "{:,.0f}".format),
        "log_likelihood": ("Log-likelihood", "{:z.2f}".format),
        "aic": ("AIC", "{:z.2f}".format),
        "aicc": ("AICc", "{:z.2f}".format),
        "bic": ("BIC", "{:z.2f}".format),
        "delta_aicc": ("ΔAICc", "{:z.2f}".format),
        "weight": ("Weight", "{:.3f}".format),
        "lack_of_fit_p": ("Lack-of-fit P", p_text),
    }
    for key, (heading, text) in shown.items():
        if any(math.isfinite(row[key]) for row in rows):
            cells = [text(row[key]) if math.isfinite(row[key]) else "-" for row in rows]
            table.append(
                Column(heading, cells if text is p_text else list(map(Estimate, cells)), numeric=True)
            )
    return TableBlock(table)


def _remarks(contest: Contest) -> Iterator[str]:
    footing, best = contest.footing, _fits(contest)[contest.best]
    columns = contest.families[0].curves.data.schema
    counted = " Its level counts as a constant." * (not footing.noise.is_known)
    noise = noise_text(best, columns.sigma, is_pooled=not footing.has_own_levels)
    yield f"Noise, the same for all forms: {noise}.{counted}"
    scales = [fit.transform or columns.target_symbol for fit in _fits(contest)]
    if any(fit.transform for fit in _fits(contest)):
        yield f"It is on the scale of each left side: {listed(scales)}. Likelihoods are of the target."
    if footing.dispersion != 1:
        yield f"The criteria are for a dispersion of {footing.dispersion:.3g} (QAIC)."
    if lost := [best.labels[at] for at in np.setdiff1d(np.arange(len(best.labels)), contest.groups)]:
        yield f"Left out, since no form fits them: {listed(lost)}."
    for place, original in enumerate(contest.originals):
        if original != place:
            yield f"Form {place + 1} is form {original + 1} in other terms, so they split one weight."
        elif place not in contest.rivals:
            yield f"Form {place + 1} is left out. {_failure(contest, place)}"
        elif np.isnan(contest.behind[place]):
            yield f"Form {place + 1} has too many constants for these rows to weigh."


def _failure(contest: Contest, place: int) -> str:
    fitted = _fits(contest)[place]
    return outline.failures(fitted, np.setdiff1d(np.arange(len(fitted.labels)), contest.groups).tolist())[0]


def _tests(contest: Contest) -> Iterator[Block]:
    if tests := [each for each in contest.nested if math.isfinite(each.test.p)]:
        yield TableBlock(
            [
                Column("Form", [str(each.smaller + 1) for each in tests], numeric=True),
                Column("Is a case of", [str(each.larger + 1) for each in tests], numeric=True),
                Column("Test", [statistic_text(each.test.statistic, each.test.df) for each in tests]),
                Column("P", [p_text(each.test.p) for each in tests], numeric=True),
            ]
        )
        yield "A small P says that the larger form's further constants are needed."
