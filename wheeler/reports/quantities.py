"""What is said of derived quantities, of intervals, and of differences between groups."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from wheeler.forms import Array
from wheeler.reports.blocks import MOST_DIGITS, Block, Column, Estimate, Formula, TableBlock, p_value
from wheeler.runs.quantities import Difference, Quantities, opened
from wheeler.runs.submission import Submission


def quantity_blocks(fitted: Submission, heading: str, groups: Sequence[int]) -> list[Block]:
    """Tables of these groups' derived quantities and intervals. `heading` stands over their labels."""
    if not (found := fitted.quantities) or not groups:
        return []
    values = dict(zip(fitted.constants, fitted.theta.T, strict=True)) | dict(found.values)
    errors = dict(zip(fitted.constants, fitted.errors.T, strict=True)) | dict(found.errors)
    names = [name for name in values if name in found.formulas or name in found.intervals]
    common = [name for name in names if len(fitted.labels) == 1 or name in (*fitted.shared, *found.common)]
    own, title = [name for name in names if name not in common], interval_title(found.level)

    def estimate(name: str, group: int) -> Estimate:
        value, error = values[name][group], errors[name][group]
        if fitted.noise and np.isfinite(value) and np.isnan(error) and group in fitted.flags:
            return Estimate(f"{value:.2g}", is_doubtful=True)  # It depends on an undetermined constant.
        return Estimate.of(value, error)

    def interval(name: str, group: int) -> str:
        return interval_text(*found.intervals[name][group]) if np.isfinite(values[name][group]) else "-"

    blocks: list[Block] = [Formula(formula, name) for name, formula in found.formulas.items()]
    if common:
        table = [
            Column("Shared by all groups" * (len(fitted.labels) > 1), list(map(Formula, common))),
            Column("Value", [estimate(name, groups[0]) for name in common], numeric=True),
            Column(title, [interval(name, groups[0]) if name in found.intervals else "" for name in common]),
        ]
        blocks.append(TableBlock([column for column in table if any(column.cells)]))
    labels = Column(heading, [fitted.labels[group] for group in groups])
    if derived := [name for name in own if name in found.formulas]:
        columns = [
            Column(Formula(name), [estimate(name, g) for g in groups], numeric=True) for name in derived
        ]
        blocks.append(TableBlock([labels, *columns]))
    if bracketed := [name for name in own if name in found.intervals]:
        columns = [
            Column(Formula(name), [interval(name, g) for g in groups], numeric=True) for name in bracketed
        ]
        blocks.append(TableBlock([Column(f"{heading} ({title}s)", labels.cells), *columns]))
    if found.typical:
        blocks.append(_typical_table(found))
    return [*blocks, *_remarks(fitted, found, groups)]


def difference_blocks(fitted: Submission) -> list[str]:
    found = fitted.quantities
    return [_difference(name, each, found.level) for name, each in found.differences.items()] if found else []


def quantity_columns(fitted: Submission) -> dict[str, Array]:
    """The quantities' columns in the table of constants. A test is the same in every row."""
    if not (found := fitted.quantities):
        return {}
    columns: dict[str, Array | float | None] = {}
    for name in found.formulas:
        columns |= {name: found.values[name], f"{name}_error": found.errors[name]}
    for name, ends in found.intervals.items():
        columns |= {f"{name}_lower": ends[:, 0], f"{name}_upper": ends[:, 1]}
    for name, typical in found.typical.items():
        numbers = typical.value, typical.error, *typical.interval
        if name in found.formulas:
            columns |= {f"{name}_typical": numbers[0], f"{name}_typical_error": numbers[1]}
        columns |= {f"{name}_typical_lower": numbers[2], f"{name}_typical_upper": numbers[3]}
    for name, each in found.differences.items():
        columns[f"{name}_difference_p"] = each.p
        if each.interval:
            low, high = each.interval
            columns |= {f"{name}_ratio": each.ratio, f"{name}_ratio_lower": low, f"{name}_ratio_upper": high}
    return {name: np.full(len(fitted.labels), np.array(each, float)) for name, each in columns.items()}


def interval_title(level: float) -> str:
    return f"{100 * level:.10g}% interval"


def interval_text(low: float, high: float) -> str:
    """An interval to three digits, or as many more as it takes to show its width."""
    ends = [end for end in (low, high) if math.isfinite(end)]
    narrowness = max(map(abs, ends)) / (high - low) if len(ends) == 2 and high > low else 1
    if low == high or narrowness > 10.0**MOST_DIGITS:  # The fit is exact.
        return f"{low:.6g} to {high:.6g}"
    digits = max(3, 2 + math.ceil(math.log10(narrowness)))
    texts = [_rounded(end, digits) for end in ends]
    if len(ends) == 1:
        return f"{'above' if math.isfinite(low) else 'below'} {texts[0]}"
    return " to ".join(texts) or "open"


def statistic_text(statistic: float, df: tuple[float, float | None]) -> str:
    freedoms = ", ".join(f"{each:.1f}".removesuffix(".0") for each in df if each is not None)
    return f"{'χ²' if df[1] is None else 'F'}({freedoms}) = {_rounded(statistic, 3)}"


def _rounded(value: float, digits: int) -> str:
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value:z#.{digits}g}".removesuffix(".")


def _typical_table(found: Quantities) -> TableBlock:
    typical = found.typical.values()
    estimates = [Estimate.of(*np.array([each.value, each.error], float)) for each in typical]
    return TableBlock(
        [
            Column("In the population", list(map(Formula, found.typical))),
            Column("Typical", estimates, numeric=True),
            Column(interval_title(found.level), [interval_text(*opened(each.interval)) for each in typical]),
        ]
    )


def _remarks(fitted: Submission, found: Quantities, groups: Sequence[int]) -> Iterator[str]:
    if not found.intervals:
        return
    method = "from each group's rows and the population" if fitted.population else "by profile likelihood"
    is_open = any(np.isinf(ends[groups]).any() for ends in found.intervals.values())
    yield (
        f"Intervals are {method}."
        + " Where an end is missing, the data sets no limit on that side." * is_open
    )


def _difference(name: str, each: Difference, level: float) -> str:
    if each.p is None or each.statistic is None:
        has_rows = each.df[1] != 0
        cause = "no fit gives it one value in all" if has_rows else "no rows are left to tell the noise by"
        return f"{name} cannot be compared between the groups: {cause}."
    evidence = f"{statistic_text(each.statistic, each.df)}, {p_value(each.p)}"
    finding = f"{name} differs" if each.p < 1 - level else f"The data does not show that {name} differs"
    sentence = f"{finding} between the {each.groups:,} groups ({evidence})."
    if each.ratio is None or not each.ratio_of or not each.interval:
        return sentence
    interval = f"{interval_title(level)}: {interval_text(*opened(each.interval))}"
    above, below = each.ratio_of
    return f"{sentence} In {above} it is {_rounded(each.ratio, 3)} times that in {below} ({interval})."
