"""The forms that a search starts from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from wheeler.eml import family
from wheeler.errors import InputError, suggestion
from wheeler.forms import Form, parse, to_text
from wheeler.forms.naming import lettered
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose
from wheeler.proposers.catalogue import catalogue
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run

PROPOSERS = ("catalogue", "eml", "evolve", "llm")
_RESUMED = 200


def chosen_proposers(names: str | Sequence[str] | None, has_model: bool) -> tuple[str, ...]:
    if names is None:
        return PROPOSERS if has_model else PROPOSERS[:-1]
    listed = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    listed = ["catalogue" if name == "catalog" else name for name in listed if name not in ("", "none")]
    for name in listed:
        if name not in PROPOSERS:
            raise InputError(f"There is no proposer {name!r}. {suggestion(name, PROPOSERS)}")
    if "llm" in listed and not has_model:
        raise InputError("The llm proposer needs a model. Name one with --model.")
    return tuple(listed)


def seeds(proposers: Collection[str], inputs: Sequence[str], taken: Collection[str]) -> Iterator[Proposal]:
    """The classic laws, and then the EML trees that are none of them. Small forms come first."""
    laws = list(catalogue(inputs, taken)) if "catalogue" in proposers else []
    yield from sorted(laws, key=lambda law: law.form.complexity)
    keys = {law.form.key for law in laws}
    for form in family.forms(inputs) if "eml" in proposers else ():
        if form.key not in keys:
            yield Proposal(Form(lettered(form.graph, taken)[0], form.inputs), "eml", derived=True)


def named(given: Sequence[Proposal], inputs: Sequence[str], taken: Collection[str]) -> Iterator[Proposal]:
    """A user's forms, with the names of those that are written as the catalogue has them."""
    laws = {law.form.expression: law for law in catalogue(inputs, taken)} if given else {}
    for proposal in given:
        form = proposal.form
        if isinstance(form, Form):
            graph, letters = lettered(form.graph, taken)
            if law := laws.get(to_text(graph)):
                positive = tuple(own for own, letter in letters.items() if letter in law.positive)
                proposal = replace(proposal, law=law.law, positive=positive)
        yield proposal


def earlier_work(run: Run, inputs: Sequence[str]) -> tuple[list[Proposal], set[str]]:
    """The best of a run's logged forms, to build on, and the keys of them all."""
    entries = run.log.entries()
    forms = {entry.id: parse(entry.expression, inputs, entry.shared) for entry in entries if entry.expression}
    best = []
    if len(entries) > 1:
        verdict = choose(entries, run.manifest.likelihood, PENALIZE)
        best = [entries[index] for index in dict.fromkeys(verdict.front + verdict.ranking[:_RESUMED])]
    proposals = [
        Proposal(forms[e.id], e.origin, e.law) for e in best if e.id and e.id in forms and not e.shared
    ]
    return proposals, {form.key for form in forms.values()}
