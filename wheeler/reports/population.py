"""What is said of a population: its typical values and spreads, and what they depend on."""

import math
from collections.abc import Iterator

import numpy as np

from wheeler.data.names import symbols_for
from wheeler.forms import Array
from wheeler.models.population import FALSE_ALARMS, Effect, PopulationEstimate
from wheeler.reports.blocks import (
    Block,
    Cell,
    Column,
    Estimate,
    Formula,
    Section,
    TableBlock,
    counted,
    p_text,
)
from wheeler.runs.submission import Submission

_FEW_GROUPS = 6
_SHRUNK = 0.5
_VAGUE = 0.6  # A standard error of the logarithm of the noise's variance.
# What an effect is called, by its shape and by whether the constant is on the log scale.
_KINDS = {
    ("power", True): "exponent",
    ("level", True): "ratio",
    ("slope", True): "slope of the logarithm",
    ("level", False): "difference",
    ("slope", False): "slope",
}


def population_sections(fitted: Submission) -> list[Section]:
    if (estimate := fitted.population) is None:
        return []
    tables = [_typical_table(fitted, estimate), *_correlations(estimate)]
    sections = [Section("Population", [*tables, *_remarks(fitted, estimate)])]
    if estimate.effects:
        sections.append(Section("Covariates", [*_laws(estimate), *_effects_table(estimate), *estimate.notes]))
    return sections


def population_columns(fitted: Submission) -> dict[str, float]:
    """A population's columns in the table of constants. Each is the same in every row."""
    if (estimate := fitted.population) is None:
        return {}
    columns, spreads = dict[str, float](), estimate.population.spreads * estimate.spread_units
    for j, name in enumerate(fitted.constants):
        if estimate.population.is_drawn[j]:
            columns[f"{name}_typical"] = estimate.typical[j]
            columns[f"{name}_typical_error"] = estimate.errors[j]
            columns[f"{name}_spread"] = spreads[j]
    for effect in estimate.effects:
        if effect.kept:
            name = "_".join(filter(None, (effect.constant, effect.column, effect.level)))
            numbers = {name: effect.value, f"{name}_error": effect.error, f"{name}_p": effect.p}
            columns |= {key: math.nan if value is None else value for key, value in numbers.items()}
    return columns


def _typical_table(fitted: Submission, estimate: PopulationEstimate) -> TableBlock:
    population = estimate.population
    shown = [j for j, name in enumerate(fitted.constants) if population.is_drawn[j]]

    def spread(j: int, values: Array) -> str:
        if not estimate.is_determined[j]:
            return "-"
        if population.is_log[j]:
            return " to ".join(f"{_rounded(100 * value, 2)}%" for value in values)
        return " to ".join(_rounded(value * population.units[j], 2) for value in values)

    typical = [Estimate.of(estimate.typical[j], estimate.errors[j]) for j in shown]
    return TableBlock(
        [
            Column("Constant", [Formula(fitted.constants[j]) for j in shown]),
            Column("Typical", typical, numeric=True),
            Column("95% interval", [_span(*estimate.intervals[j]) for j in shown], numeric=True),
            Column("Spread", [spread(j, population.spreads[j : j + 1]) for j in shown], numeric=True),
            Column("95% interval", [spread(j, estimate.spread_intervals[j]) for j in shown], numeric=True),
            Column("Shrinkage", [f"{estimate.shrinkage[j]:.0%}" for j in shown], numeric=True),
        ]
    )


def _rounded(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:zg}"


def _span(low: float, high: float) -> str:
    """An interval, with digits enough to tell its ends apart."""
    if not (math.isfinite(low) and math.isfinite(high)):
        return "-"
    return " to ".join(Estimate.of(end, (high - low) / 4).value for end in (low, high))


def _varying(estimate: PopulationEstimate) -> list[int]:
    """The constants that surely differ between groups."""
    return np.flatnonzero(estimate.is_determined & (estimate.spread_intervals[:, 0] > 0)).tolist()


def _correlations(estimate: PopulationEstimate) -> list[TableBlock]:
    if len(shown := _varying(estimate)) < 2 or not estimate.population.is_correlated:
        return []
    names = [Formula(estimate.population.constants[j]) for j in shown]
    columns = [
        Column(name, [f"{estimate.correlations[i, j]:z.2f}" * (i > j) for i in shown[1:]], numeric=True)
        for name, j in zip(names[:-1], shown, strict=False)
    ]
    return [TableBlock([Column("Correlation", names[1:]), *columns])]


def _remarks(fitted: Submission, estimate: PopulationEstimate) -> Iterator[str]:
    population, varying = estimate.population, _varying(estimate)
    drawn = np.flatnonzero(population.is_drawn).tolist()

    def names(places: list[int]) -> str:
        return ", ".join(population.constants[j] for j in places)

    logarithms = ", and in % that of the logarithm" * bool(population.is_log[drawn].any())
    yield f"A spread is the standard deviation between groups{logarithms}."
    if references := {term.column: term.reference for term in population.terms}:
        where = " and ".join(f"{column} is {_level(value)}" for column, value in references.items())
        yield f"Typical values are those where {where}, and spreads are what the covariates leave."
    if lost := [j for j in drawn if not estimate.is_determined[j]]:
        yield f"The data does not determine {names(lost)}: other values would fit as well."
    if even := [j for j in drawn if j not in (*varying, *lost)]:
        yield f"The groups are not shown to differ in {names(even)}. One value may serve for all (--shared)."
    if shrunk := [j for j in varying if estimate.shrinkage[j] > _SHRUNK]:
        yield f"A group's rows say little of its own {names(shrunk)}, so those lean on the typical values."
    if estimate.factor_covariance[-1, -1] > _VAGUE**2:
        yield "The rows are too few to tell the noise from the spreads, so both are rough, as are all errors."
    if estimate.groups < _FEW_GROUPS:
        yield f"With {counted(estimate.groups, 'group')}, spreads and correlations are rough."
    if (likelihood := fitted.overall.get("log_likelihood")) is not None:
        parameters = counted(int(fitted.overall.get("parameters", 0)), "parameter")
        yield f"The log-likelihood is {likelihood:.2f}, with {parameters}."


def _level(value: float | str | None) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _is_log(estimate: PopulationEstimate, constant: str) -> bool:
    population = estimate.population
    return bool(population.is_log[np.array(population.constants) == constant].any())


def _laws(estimate: PopulationEstimate) -> Iterator[Block]:
    """How each constant depends on the covariates that were kept: as a formula, or for levels in words."""
    kept = [effect for effect in estimate.effects if effect.kept]
    if not kept and any(effect.p is not None for effect in estimate.effects):
        yield "No constant is shown to depend on these columns. The intervals say what could hide."
    for name, typical in zip(estimate.population.constants, estimate.typical, strict=True):
        own = [(each, each.value) for each in kept if each.constant == name and each.value is not None]
        is_log = _is_log(estimate, name)
        if factors := [_factor(effect, value, is_log) for effect, value in own if effect.shape != "level"]:
            yield Formula(f"{typical:.4g}{''.join(factors)}".replace("+ -", "- ").replace("- -", "+ "), name)
        for effect, value in own:
            if effect.shape == "level":
                side = "above" if value > 0 else "below"
                change = f"{math.exp(value):.3g} times" if is_log else f"{abs(value):.3g} {side}"
                where = f"Where {effect.column} is {effect.level}"
                yield f"{where}, {name} is {change} what it is for {effect.reference}."


def _factor(effect: Effect, value: float, is_log: bool) -> str:
    symbol, reference = symbols_for([effect.column])[effect.column], _level(effect.reference)
    if effect.shape == "power":
        return f"*({symbol}/{reference})**{value:.3g}"
    shift = f"{value:.3g}*({symbol} - {reference})"
    return f"*exp({shift})" if is_log else f" + {shift}"


def _effect_row(effect: Effect, is_log: bool) -> dict[str, Cell] | None:
    """An effect's cells by their headings, or None if it could not be tested."""
    value, error, p = effect.value, effect.error, effect.p
    if value is None or error is None or p is None or not (effect.interval and effect.shape):
        return None
    kind, ends = _KINDS.get((effect.shape, is_log), ""), np.array(effect.interval)
    if kind == "ratio":
        value, error, ends = np.exp(value), error * np.exp(value), np.exp(ends)
    return {
        "Constant": Formula(effect.constant),
        "Column": effect.column + f": {effect.level} against {effect.reference}" * (effect.level is not None),
        "Effect": kind,
        "Value": Estimate.of(value, error),
        "95% interval": _span(*ends),
        "P": p_text(p),
        "": "kept" * effect.kept,
    }


def _effects_table(estimate: PopulationEstimate) -> list[Block]:
    rows = [row for each in estimate.effects if (row := _effect_row(each, _is_log(estimate, each.constant)))]
    if not rows:
        return []
    numeric = "Value", "95% interval", "P"
    table = TableBlock([Column(name, [row[name] for row in rows], name in numeric) for name in rows[0]])
    tests, threshold = counted(estimate.tests, "test"), FALSE_ALARMS / max(estimate.tests, 1)
    return [table, f"The groups are the units. With {tests}, an effect is kept at P below {threshold:.2g}."]
