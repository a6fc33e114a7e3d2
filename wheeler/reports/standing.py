"""How a search's winner stands: beside the best classic law, beside two laws, and against the data."""

from collections.abc import Iterator

import numpy as np

from wheeler import tuning
from wheeler.forms.graph import input_names
from wheeler.reports import outline
from wheeler.reports.adequacy import REJECTED
from wheeler.reports.blocks import Block, Section, counted, listed
from wheeler.reports.findings import Findings
from wheeler.runs.submission import Entry, Submission

STANDING, TWO_LAWS = "Standing", "Two laws"
_NOISELESS = 1e-6  # Of the variance. No measurement is so good, though a column's rounded copy is.
_PLAIN = 9  # The complexity of a straight line in a logarithm.


def standing(found: Findings, winner: Submission) -> Section:
    blocks = [*_copy(found, winner), *_classic(found, winner)]
    if winner.misses or any(winner.overall.get(test, 1) < REJECTED for test in ("lack_of_fit_p", "chi2_p")):
        too = " too" * (found.verdict.classic not in (None, found.verdict.winner))
        blocks.append(f"The data rejects the winner{too}: it is the best form tried, and not the law.")
    if winner.charges and (unsound := winner.charges.unsound):
        blocks.append(f"Its constants are not all determined in {counted(unsound, 'group')}.")
    return Section(STANDING, blocks)


def two_laws(found: Findings, most: int) -> Section:
    if not (split := found.split):
        return Section(TWO_LAWS, [])
    columns = found.run.manifest.columns
    blocks: list[Block] = [
        f"Some groups follow one law, and the rest another. The two beat any one law by {_nats(split.lead)}."
    ]
    for camp in split.camps:
        form, labels = found.submission(camp.form), [found.labels[index] for index in camp.groups]
        name = f" ({form.law})" if form.law else ""
        blocks += [f"These {len(labels):,} groups follow this law{name}: {listed(labels, most)}."]
        blocks += [*outline.equations(form, columns), outline.group_table(form, columns, camp.groups[:most])]
    return Section(TWO_LAWS, [*blocks, "The best single law is below. Predictions and figures use that one."])


def _classic(found: Findings, winner: Submission) -> Iterator[Block]:
    verdict = found.verdict
    if verdict.classic is None or winner.origin == "baseline":
        return
    if verdict.classic == verdict.winner:
        if verdict.merit[verdict.ranking].max() > verdict.merit[verdict.classic]:
            yield "The winner is a classic law. The data cannot tell the best other form from it."
        else:
            yield "The winner is a classic law, and no form that was tried does better."
        return
    classic = found.entries[verdict.classic]
    sharing = f", with {listed(classic.shared)} shared" * bool(classic.shared)
    yield f"The best classic law is {_nats(found.classic_behind or 0.0)} behind: {classic.law}{sharing}."
    yield from outline.equations(found.submission(verdict.classic), found.run.manifest.columns)
    if remarks := " ".join(_how_it_misses(found, winner, classic)):
        yield remarks


def _how_it_misses(found: Findings, winner: Submission, classic: Entry) -> Iterator[str]:
    if found.run.manifest.likelihood == "unknown":
        yield f"Its mean score is {outline.score_text(outline.mean_score(classic))}."
        return
    with np.errstate(all="ignore"):
        ratios = np.sqrt(classic.losses / winner.losses)
        lost = np.nan_to_num((winner.scores - classic.scores) * winner.rows, posinf=0)
    if found.run.manifest.likelihood != "squares" and lost.sum() < tuning.CLOSE_NATS:
        yield "It fits as well, but has more to pay for its constants."
        return
    if np.isinf(ratios).any():
        yield "The winner fits exactly, and it does not."
    elif not (winner.is_population or np.isnan(ratios).all()):
        yield f"Its residuals are typically {np.nanmedian(ratios):.3g} times as large."
    if where := found.summary.shortfalls.get(classic.id):
        stretch = (
            f"is {where.low:.3g}"
            if where.low == where.high
            else f"is from {where.low:.3g} to {where.high:.3g}"
        )
        yield f"It runs {'above' if where.is_above else 'below'} the data where {where.column} {stretch}."
    worst = np.argsort(-lost)[: len(lost) // 4]
    if len(worst) and found.run.manifest.likelihood != "squares" and lost[worst].sum() > 0.7 * lost.sum():
        yield f"It loses most in {listed([found.labels[index] for index in worst if lost[index] > 0], 4)}."


def _copy(found: Findings, winner: Submission) -> Iterator[str]:
    """An input that gives the target by one plain rule, with no noise, was most likely computed from it."""
    columns, theta = found.run.manifest.columns, winner.theta[~winner.failed]
    is_plain = (
        not winner.sides and winner.charges and winner.charges.inputs == 1 and winner.charges.size <= _PLAIN
    )
    if not (is_plain and winner.overall.get("r2", 0) > 1 - _NOISELESS):
        return
    is_one_rule = np.allclose(theta, theta[0], rtol=1e-2, atol=1e-2 * np.abs(theta).max(initial=0))
    if is_one_rule and (len(columns.inputs) > 1 or winner.expression in columns.inputs):
        [used] = input_names(winner.form(tuple(columns.inputs)).graph)
        yield (
            f'The column "{columns.inputs[used]}" gives the target exactly, so it may be a copy of it, '
            "or have been computed from it. If so, leave it out with --inputs."
        )


def _nats(amount: float) -> str:
    return f"{amount:,.0f} nats" if amount >= 10 else f"{amount:.1f} nats"
