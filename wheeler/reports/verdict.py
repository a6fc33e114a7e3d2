"""What is said about a search: its winner or its contest, how far to trust it, and the other forms."""

from collections.abc import Iterator, Sequence

import numpy as np

from wheeler.inference.policy import REJECT
from wheeler.reports import outline
from wheeler.reports.adequacy import adequacy
from wheeler.reports.blocks import Block, Column, Formula, Section, TableBlock, counted, listed
from wheeler.reports.findings import Findings
from wheeler.reports.meaning import meaning
from wheeler.reports.outline import mean_score, score_text
from wheeler.reports.population import population_sections
from wheeler.reports.standing import standing, two_laws
from wheeler.runs.submission import Submission

FRONT = "Best form at each complexity"
STRICT, LENIENT = "Winner if no group may fail", "Winner if some groups may fail"

_STOPS = {
    "settled": "It stopped because it had settled: nothing simpler or better had turned up for long enough.",
    "exhausted": "It stopped because there was nothing more to try.",
    "time": "It stopped because its time was up.",
    "forms": "It stopped at its limit of forms.",
    "improving": "It was still improving when its budget ran out. To go on, use --resume with more --time.",
}


def search_sections(
    found: Findings, most: int = outline.MOST_GROUPS, is_brief: bool = False
) -> list[Section]:
    verdict = found.verdict
    more = ["For the best form at each complexity, use wheeler best or wheeler report."] * is_brief
    sections = [
        two_laws(found, most),
        *(_winner(found, found.winner, most) if found.winner else _contest(found)),
        Section("Groups that no form can use", _unusable(found)),
        Section("Rivals", _rivals(found)),
        Section(FRONT, _forms(found, [] if is_brief else verdict.front, explain=True)),
        Section(f"Top {found.top}", _forms(found, verdict.ranking[: found.top or 0])),
        Section("Search", [*accounts(found), *more, f"Run: {found.run.path}"]),
    ]
    return [section for section in sections if section.blocks]


def _winner(found: Findings, winner: Submission, most: int) -> Iterator[Section]:
    columns = found.run.manifest.columns
    provenance = outline.provenance(winner)
    if winner.origin == "baseline" and found.summary.out_of_time:
        scored = counted(found.summary.tried - found.summary.screened_out, "form")
        provenance = f"A constant for each group: time ran out with {scored} scored. Give more --time."
    yield Section(
        "Law",
        [
            *outline.equations(winner, columns),
            *meaning(winner, columns),
            provenance,
            *outline.legend(columns),
        ],
    )
    scores = [outline.score_line(winner)]
    if found.pooled_score is not None:
        pooled = score_text(found.pooled_score)
        scores.append(f"With one set of constants for all groups, it would be {pooled}.")
    yield from population_sections(winner)
    yield Section("Constants", outline.constants(winner, columns, most))
    yield Section("Fit", [*adequacy(winner, columns), *scores])
    yield standing(found, winner)
    yield Section("Failed groups", outline.failures(winner, found.verdict.unusable))
    if not found.split and (poor := [winner.labels[index] for index in found.verdict.poorly_fitted]):
        yield outline.poorly_fitted(poor)
    if held := found.held_out:
        intro = "The search never saw these groups. The law is refitted on them."
        table = outline.constants(held, columns, most)
        yield Section("Held-out groups", [intro, *table, outline.score_line(held), *outline.failures(held)])
    elif labels := found.run.manifest.held_out:
        yield Section("Held-out groups", [f"This form was not refitted on {listed(labels)}."])
    if tests := found.tests:
        errors = ["not finite" if error is None else f"{error:.3g}" for error in tests.values()]
        by_file = TableBlock([Column("File", list(tests)), Column("Normalised error", errors, numeric=True)])
        yield Section("Test errors", [by_file])


def _contest(found: Findings) -> Iterator[Section]:
    columns, unusable = found.run.manifest.columns, found.verdict.unusable
    cause = "No winner is named, because it depends on whether a form may fail on some groups."
    options = " or ".join(found.settlements)
    remedy = f"To settle it, add {options} to wheeler best, report or predict. No new search is needed."
    yield Section("Contested", [cause, remedy, *outline.legend(columns)])
    for policy, form in found.contenders.items():
        title = STRICT if policy == str(REJECT) else LENIENT
        if form is None:
            yield Section(title, ["None, since every form fails somewhere."])
            continue
        about = [outline.provenance(form), outline.score_line(form), *outline.failures(form, unusable)]
        yield Section(title, [*outline.equations(form, columns), *about])


def _unusable(found: Findings) -> list[str]:
    if not found.verdict.unusable:
        return []
    names = [found.labels[index] for index in found.verdict.unusable]
    reason = (found.winner or found.submission(0)).failures.get(found.verdict.unusable[0], "no score")
    return [f"Left out: {listed(names)}. In {names[0]}: {reason}"]


def _rivals(found: Findings) -> list[Block]:
    verdict = found.verdict
    close = _forms(found, [index for index in verdict.rivals if index not in verdict.as_good])
    as_good = _forms(found, verdict.as_good)
    return [
        *(["The data cannot tell these from the winner.", *close] if close else []),
        *(
            ["These fit about as well, and are behind only by what their formulas pay.", *as_good]
            if as_good
            else []
        ),
    ]


def _forms(found: Findings, indices: Sequence[int], explain: bool = False) -> list[Block]:
    if not indices:
        return []
    verdict, entries = found.verdict, [found.entries[index] for index in indices]
    behind = verdict.merit[list(indices)] - verdict.merit[verdict.ranking[0]]
    failed = [int(np.sum(entry.failed)) - len(verdict.unusable) for entry in entries]
    formulas = [
        e.sides.text if e.sides else Formula(e.expression) if e.expression else "a program" for e in entries
    ]
    table = [
        Column("", ["*" if index == verdict.winner else "" for index in indices]),
        Column("Id", list(map(str, indices)), numeric=True),
        Column("Complexity", [str(entry.complexity) for entry in entries], numeric=True),
        Column("Score", outline.score_texts(list(map(mean_score, entries))), numeric=True),
        Column("Merit", [f"{gap:,.1f}" if abs(gap) >= 1 else f"{gap:.2g}" for gap in behind], numeric=True),
        Column("Failed", [str(count or "") for count in failed], numeric=True),
        Column("Shared", [", ".join(entry.shared) for entry in entries]),
        Column("Form", formulas),
    ]
    star = "" if verdict.winner is None else " * marks the winner."
    note = f"Merit is what forms are ranked by, counted from the first.{star}"
    return [TableBlock([column for column in table if any(column.cells)]), *[note] * explain]


def accounts(found: Findings) -> Iterator[str]:
    summary, logged = found.summary, len(found.entries)
    if not summary.tried:
        yield f"{counted(logged, 'form')} logged. The search is still going, or was cut short."
        return
    yield (
        f"{counted(summary.tried, 'form')} tried in {summary.seconds:.1f} s: "
        f"{summary.screened_out:,} screened out, {logged:,} logged, {counted(summary.clusters, 'cluster')}."
    )
    if summary.stopped:
        yield _STOPS[summary.stopped]
    if model := summary.model:
        replies = ", ".join(f"{count} {fate}" for fate, count in model["fates"].items())
        yield (
            f"Model calls: {model['calls']}. Tokens: {model['prompt_tokens']} in prompts, "
            f"{model['completion_tokens']} in replies. Replies: {replies}."
        )
        yield from model.get("adjusted", ())
