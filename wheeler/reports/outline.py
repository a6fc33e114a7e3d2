"""What is said about one fitted form: the law, its constants, and the groups that it fails."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from wheeler.data.schema import Schema
from wheeler.forms import Array
from wheeler.inference.winner import far_worse
from wheeler.models.branch import Branch
from wheeler.proposers.classics import law_named
from wheeler.reports.across import across_table, too_small
from wheeler.reports.adequacy import adequacy, r2_text
from wheeler.reports.blocks import (
    Block,
    Column,
    Estimate,
    Formula,
    Program,
    Section,
    TableBlock,
    counted,
    listed,
    p_text,
)
from wheeler.reports.meaning import left_side, meaning
from wheeler.reports.population import population_sections
from wheeler.reports.quantities import difference_blocks, quantity_blocks
from wheeler.runs.submission import Entry, Submission

MOST_GROUPS = 50  # Beyond so many, a table gives the first few and the spread of all.
FIRST_FEW = 10
MOST_REASONS = 8

_DOUBTS = ("poorly determined", "outside the data", "on its bound")  # Flags of one constant.
_UNSOUND = ("not converged", "badly fitted")  # Flags that put all a group's constants in doubt.
_ORIGINS = {
    "user": "Your own form",
    "submitted": "Submitted with wheeler submit",
    "catalogue": "From the catalogue of classic laws",
    "eml": "From the family of EML trees",
    "evolve": "Found by evolution",
    "screen": "Found by screening terms for each rate",
    "llm": "Proposed by the language model",
    "baseline": "A constant for each group: no form did enough better",
}
_STATISTICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "df": ("DF", lambda count: f"{count:,.1f}".removesuffix(".0")),
    "residual_sd": ("Residual SD", "{:#.3g}".format),
    "r2": ("R²", r2_text),
    "chi2": ("χ²", "{:#.4g}".format),
    "chi2_p": ("P", p_text),
    "lack_of_fit_p": ("Lack-of-fit P", p_text),
}


def fit_sections(fitted: Submission, columns: Schema, most: int = MOST_GROUPS) -> list[Section]:
    law = [*equations(fitted, columns), *meaning(fitted, columns), *_about(fitted), *legend(columns)]
    sections = [
        Section("Law", law),
        *population_sections(fitted),
        Section("Constants", [*constants(fitted, columns, most), *too_small(fitted)]),
        Section("Differences between groups", difference_blocks(fitted)),
        Section("Fit", [*adequacy(fitted, columns), score_line(fitted)]),
        Section("Failed groups", failures(fitted)),
        poorly_fitted([fitted.labels[index] for index in _far_worse(fitted)]),
    ]
    return [section for section in sections if section.blocks]


def poorly_fitted(labels: Sequence[str]) -> Section:
    remark = f"The law fits these far worse than the rest: {listed(labels)}."
    return Section("Poorly fitted groups", [remark] if labels else [])


def _far_worse(fitted: Submission) -> list[int]:
    """The groups that the law fits far worse than the rest, judged from their residual SD and R²."""
    nothing = np.full(len(fitted.labels), np.nan)
    freedom, deviation, r2 = (fitted.statistics.get(key, nothing) for key in ("df", "residual_sd", "r2"))
    at = np.flatnonzero((freedom > 0) & np.isfinite(deviation) & np.isfinite(r2))
    share = (1 - r2[at]) * fitted.rows[at] / freedom[at]
    return at[far_worse(deviation[at] ** 2, share, freedom[at])].tolist()


def equations(fitted: Submission, columns: Schema) -> list[Formula | Program]:
    if fitted.sides:
        return [Formula(right, left) for left, right in fitted.sides.equations]
    return [equation(fitted, columns)]


def equation(fitted: Submission, columns: Schema) -> Formula | Program:
    if fitted.expression is None:
        return Program(fitted.source or "")
    return Formula(fitted.expression, left_side(fitted, columns))


def _about(fitted: Submission) -> list[str]:
    law = law_named(fitted.law, is_system=bool(fitted.sides)) if fitted.law else None
    about = [f"Known as: {law.name}. {law.about}."] if law else []
    if fitted.transform:
        about.append(f"Fitted as {fitted.transform}, so the noise, the residual SD and R² are on that scale.")
    return about


def provenance(entry: Entry) -> str:
    origin, _, step = entry.origin.partition("+")
    sentence = _ORIGINS.get(origin, f"From {origin}") + ", then simplified" * bool(step)
    return f"Known as: {entry.law}. {sentence}." if entry.law else f"{sentence}."


def meanings(columns: Schema) -> dict[str, str]:
    """The column that each symbol stands for."""
    timing = columns.timing
    return {columns.target_symbol: columns.target, **columns.inputs} | (
        timing.measured | timing.drivers if timing else {}
    )


def legend(columns: Schema) -> list[str]:
    """Which symbol is which column, where they differ, and how times are counted."""
    names = meanings(columns)
    renamed = [f'{symbol} is the column "{column}".' for symbol, column in names.items() if symbol != column]
    times = {symbol: columns.times[column] for symbol, column in names.items() if column in columns.times}
    return [*renamed, *(f"{symbol} is in {axis.caption}." for symbol, axis in times.items())]


def group_heading(columns: Schema) -> str:
    return " / ".join(columns.group_by) or "Group"


def mean_score(entry: Entry) -> float:
    """The mean over the groups that did not fail."""
    return np.nan if entry.failed.all() else float(np.nanmean(entry.scores))


def score_texts(scores: Sequence[float] | Array) -> list[str]:
    """Scores to three decimals, unless the scorer's units make them tiny or huge."""
    sizes = [abs(score) for score in scores if not np.isnan(score)]
    is_plain = not any(sizes) or (np.median(sizes) >= 0.01 and max(sizes) < 1e6)
    return ["-" if np.isnan(score) else format(score, "z.3f" if is_plain else ".3e") for score in scores]


def score_text(score: float) -> str:
    return score_texts([score])[0]


def score_line(fitted: Submission) -> str:
    kept = ~fitted.failed
    extent = f"{counted(int(kept.sum()), 'group')} and {counted(int(fitted.rows[kept].sum()), 'row')}"
    return f"Mean score {score_text(mean_score(fitted))}, over {extent}." if kept.any() else "No group fits."


def constants(fitted: Submission, columns: Schema, most: int) -> list[Block]:
    """The tables of constants. With more than `most` groups, the first few and the quantiles of all."""
    kept = np.flatnonzero(~fitted.failed)
    if not len(kept):
        return []
    blocks: list[Block] = []
    if fitted.shared:
        blocks.append(shared_table(fitted))
    if fitted.fixed:
        blocks.append(f"Held fixed: {listed(fitted.fixed)}.")
    remarks = [_branch_remark(fitted.other_branch, len(fitted.labels))] if fitted.other_branch else []
    shown = kept if len(kept) <= most else kept[:FIRST_FEW]
    derived = quantity_blocks(fitted, group_heading(columns), shown.tolist())
    blocks.append(group_table(fitted, columns, shown.tolist()))
    if len(kept) <= most:
        return [*blocks, *remarks, *across_table(fitted), *derived]
    flagged = defaultdict[str, list[str]](list)
    for index, flags in fitted.flags.items():
        for flag in flags:
            flagged[flag].append(fitted.labels[index])
    return [
        *blocks,
        f"These are the first {FIRST_FEW} of {len(kept):,} groups; --format csv gives them all. Across all:",
        _spread_table(fitted),
        *across_table(fitted),
        *_by_reason(flagged, "Flagged in"),
        *remarks,
        *derived,
    ]


def _branch_remark(branch: Branch, groups: int) -> str:
    pairs = " and ".join(f"{first} with {second}" for first, second in branch.exchanged)
    cause = f"Exchanging {pairs} gives the same curves" if pairs else "Other constants give the same curves"
    values = ", ".join(f"{name} = {value:.3g}" for name, value in branch.values.items())
    where = f" in group {branch.group}" * (groups > 1)
    example = ' such as "{} > {}",'.format(*branch.exchanged[0]) if pairs else ""
    return f"{cause}: {values}{where}. To choose, give fit a --require{example} or a --start."


def shared_table(fitted: Submission) -> TableBlock:
    first = int(np.argmin(fitted.failed))
    shared = [j for j, name in enumerate(fitted.constants) if name in fitted.shared]
    values = [_estimate(fitted, first, j) for j in shared]
    names = [Formula(fitted.constants[j]) for j in shared]
    return TableBlock([Column("Shared by all groups", names), Column("Value", values, numeric=True)])


def group_table(fitted: Submission, columns: Schema, groups: Sequence[int]) -> TableBlock:
    table = [Column(group_heading(columns), [fitted.labels[index] for index in groups])]
    for j, name in _unshared(fitted):
        table.append(Column(Formula(name), [_estimate(fitted, index, j) for index in groups], numeric=True))
    table.append(Column("Rows", [f"{rows:,}" for rows in fitted.rows[groups]], numeric=True))
    for key, (heading, text) in _STATISTICS.items():
        if not np.isnan(values := fitted.statistics.get(key, fitted.scores * np.nan)[groups]).all():
            table.append(Column(heading, ["-" if np.isnan(v) else text(v) for v in values], numeric=True))
    if not fitted.statistics:
        table.append(Column("Score", score_texts(fitted.scores[groups]), numeric=True))
    if any(flags := [_flag_text(fitted, index) for index in groups]):
        table.append(Column("Flags", flags))
    return TableBlock(table)


def _estimate(fitted: Submission, group: int, j: int) -> Estimate:
    """A constant with its error. An undetermined one has no digits worth giving, so it gets two."""
    name, value, flags = fitted.constants[j], float(fitted.theta[group, j]), fitted.flags.get(group, ())
    if f"{name} undetermined" in flags:
        return Estimate(f"{value:.2g}", is_doubtful=True)
    is_doubtful = any(flag in _UNSOUND or flag.removeprefix(f"{name} ") in _DOUBTS for flag in flags)
    return replace(Estimate.of(value, float(fitted.errors[group, j])), is_doubtful=is_doubtful)


def _flag_text(fitted: Submission, group: int) -> str:
    """A group's flags, with the constants that have the same one listed together: "a, b undetermined"."""
    by_flag = defaultdict[str, list[str]](list)
    for flag in fitted.flags.get(group, ()):
        name, _, rest = flag.partition(" ")
        by_flag[rest if name in fitted.constants else flag] += [name] * (name in fitted.constants)
    return "; ".join(f"{', '.join(names)} {flag}".strip() for flag, names in by_flag.items())


def _unshared(fitted: Submission) -> list[tuple[int, str]]:
    return [(j, name) for j, name in enumerate(fitted.constants) if name not in fitted.shared]


def _spread_table(fitted: Submission) -> TableBlock:
    quantiles = {"Lowest": 0, "25%": 0.25, "Median": 0.5, "75%": 0.75, "Highest": 1}
    table = [Column("", list(quantiles))]
    measures: dict[str | Formula, Array] = {
        Formula(name): fitted.theta[:, j] for j, name in _unshared(fitted)
    }
    measures |= {"R²": fitted.statistics["r2"]} if "r2" in fitted.statistics else {"Score": fitted.scores}
    for name, values in measures.items():
        if len(finite := values[np.isfinite(values) & ~fitted.failed]):
            spread = np.quantile(finite, list(quantiles.values()))
            table.append(Column(name, [Estimate(f"{value:.4g}") for value in spread], numeric=True))
    return TableBlock(table)


def failures(fitted: Submission, ignored: Collection[int] = ()) -> list[str]:
    by_reason, ignored = defaultdict[str, list[str]](list), set(ignored)
    for index, reason in fitted.failures.items():
        if index not in ignored:
            by_reason[reason].append(fitted.labels[index])
    return list(_by_reason(by_reason, "Failed in"))


def _by_reason(labels: dict[str, list[str]], verb: str) -> Iterable[str]:
    reasons = sorted(labels, key=lambda reason: -len(labels[reason]))
    for reason in reasons[:MOST_REASONS]:
        yield f"{verb} {counted(len(labels[reason]), 'group')} ({listed(labels[reason])}): {reason}"
    if rest := reasons[MOST_REASONS:]:
        yield f"There are {counted(len(rest), 'more reason')}; --format csv gives each group's."
