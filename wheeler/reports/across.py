"""Each constant's mean and spread across groups that were fitted separately: the two-stage summary."""

import numpy as np

from wheeler.forms import Array
from wheeler.models.population import FEWEST_GROUPS
from wheeler.reports.blocks import Block, Column, Estimate, Formula, TableBlock
from wheeler.runs.submission import Submission

_SPARE = 2  # A group with fewer rows to spare can hardly stand alone.
_MANY = 0.25  # The share of such groups at which a population is suggested.


def across_groups(fitted: Submission) -> dict[str, dict[str, float]]:
    """Each constant's summary over the groups that determine it. The mean's error is SD/√groups."""
    summary = {}
    for j in fitted.own if fitted.population is None else ():
        name, flag = fitted.constants[j], f"{fitted.constants[j]} undetermined"
        is_usable = ~fitted.failed & np.isfinite(fitted.theta[:, j])
        is_usable[[index for index, flags in fitted.flags.items() if flag in flags]] = False
        if is_usable.sum() >= max(FEWEST_GROUPS, len(is_usable) / 2):  # A few would be a biased sample.
            summary[name] = _summary(fitted.theta[is_usable, j])
    return summary


def _summary(values: Array) -> dict[str, float]:
    size = np.abs(values).max() or 1.0  # Or their squares might overflow.
    mean, sd = float((values / size).mean() * size), float((values / size).std(ddof=1) * size)
    return {
        "groups": len(values),
        "mean": mean,
        "error": sd / len(values) ** 0.5,
        "sd": sd,
        "median": float(np.median(values)),
    }


def across_table(fitted: Submission) -> list[TableBlock]:
    if not (summary := across_groups(fitted)):
        return []
    rows = summary.values()
    columns = [
        Column("Across groups", [Formula(name) for name in summary]),
        Column("Mean", [Estimate.of(row["mean"], row["error"]) for row in rows], numeric=True),
        Column("SD", [Estimate(f"{row['sd']:.3g}") for row in rows], numeric=True),
        Column("Median", [Estimate(f"{row['median']:.4g}") for row in rows], numeric=True),
        Column("Groups", [f"{row['groups']:,}" for row in rows], numeric=True),
    ]
    return [TableBlock(columns)]


def too_small(fitted: Submission) -> list[Block]:
    """A sentence that suggests --population, if many groups have too few rows to stand alone."""
    small, groups = int((fitted.rows < len(fitted.own) + _SPARE).sum()), len(fitted.rows)
    is_possible = fitted.noise and fitted.own and groups >= FEWEST_GROUPS
    if fitted.population or not is_possible or small < _MANY * groups:
        return []
    which = "The groups have" if small == groups else f"{small:,} of {groups:,} groups have"
    return [
        f"{which} too few rows to stand alone. "
        "With --population each draws on the others, and gets constants with errors."
    ]
