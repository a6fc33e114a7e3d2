"""What is worked out for a run's winners, once its log has grown."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wheeler import tuning
from wheeler.errors import WheelerError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import THOROUGH
from wheeler.inference.curves import Curves
from wheeler.inference.learning import Unknown
from wheeler.inference.policy import PENALIZE, REJECT, TOLERATE_QUARTER, Policy
from wheeler.inference.shortfall import shortfall
from wheeler.inference.winner import SELECTIONS, Verdict, choose, current
from wheeler.loop.alarm import time_limit
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry


def as_in_log(entries: Sequence[Entry], evaluator: Evaluator) -> Evaluator:
    """The evaluator whose scores can be compared with those that count in a log, or that is to begin one."""
    if not entries:
        sizes, may_choose = evaluator.sample.sizes, Unknown.KIND in evaluator.scorer.unknown
        is_sparse = len(sizes) >= tuning.SPARSE_GROUPS and np.median(sizes) <= tuning.SPARSE_ROWS
        population, noise = bool(is_sparse and may_choose and evaluator.learns_noise), None
    else:
        baseline = entries[place := current(entries)[0]]
        population, noise = baseline.is_population, baseline.noise if place or baseline.sides else None
    if population and not evaluator.population:
        evaluator = Evaluator(evaluator.dataset, evaluator.scorer, population=True)
    return evaluator.under(noise)


def verdicts(run: Run, entries: list[Entry], selections: Sequence[str] = SELECTIONS) -> Iterator[Verdict]:
    """Under the run's own policy for failed groups, and under each of the usual ones."""
    own = Policy.parse(run.manifest.options.search.failed_groups or "reject")
    for policy in dict.fromkeys((own, REJECT, TOLERATE_QUARTER, PENALIZE)):
        for select in selections:
            with contextlib.suppress(WheelerError):  # The policy admits no form.
                yield choose(entries, run.manifest.likelihood, policy, select)


def refit_winners(
    run: Run,
    searched: Evaluator,
    held_out: Evaluator | None,
    *,
    seed: int = 0,
    jobs: int = 1,
    seconds: float = tuning.POOLED_SECONDS,
) -> list[Entry]:
    """Fit each form that some policy would name to the held-out groups, and within `seconds` to all groups
    under one theta, and find where the best classic law misses. The results go into the summary.

    Returns the log's entries.
    """
    data, entries = searched.dataset, run.log.entries()
    effort = replace(THOROUGH, seed=seed, jobs=jobs)
    searched = as_in_log(entries, searched)
    found = list(verdicts(run, entries, SELECTIONS if held_out else SELECTIONS[:1]))
    ids = {verdict.winner for verdict in found}
    classics = {verdict.classic for verdict in found if verdict.classic != verdict.winner}
    winners = [entry for entry in entries if entry.id in ids and entry.expression]

    hurried = replace(effort, deadline=time.time() + seconds)
    with run.editing_summary() as summary:
        with contextlib.suppress(TimeoutError), time_limit(searched.scorer, hurried.deadline):
            for entry in winners:
                if seconds and len(data) > 1 and not entry.sides and entry.id not in summary.pooled:
                    pooled = searched.pooled_score(entry.form(data.symbols), hurried)
                    summary.pooled[entry.id] = pooled if math.isfinite(pooled) else None
        for id in classics - {*summary.shortfalls}:
            if (
                id is not None
                and not data.schema.timing
                and searched.scorer.is_batched
                and (where := shortfall(run.log[id], data, searched.sample))
            ):
                summary.shortfalls[id] = where
        if held_out:
            for entry in winners:
                law = Curves.of(run.log[entry.id], data.schema, data)
                summary.held_out[entry.id] = (
                    held_out.under(searched.noise).extend(law, effort).fitted.to_dict()
                )
    return entries
