"""The forms that a search starts from."""

from collections.abc import Collection, Iterator, Sequence

from wheeler.eml import family
from wheeler.errors import InputError, suggestion
from wheeler.forms import Form, parse
from wheeler.forms.naming import lettered
from wheeler.proposers.catalogue import catalogue
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run
from wheeler.runs.policy import PENALIZE
from wheeler.runs.selection import choose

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
    """Distinct forms, small ones first. A form that is both a classic law and an EML tree is the law."""
    found: dict[str, Proposal] = {}
    for proposal in catalogue(inputs, taken) if "catalogue" in proposers else ():
        found.setdefault(proposal.form.key, proposal)
    for form in family.forms(inputs) if "eml" in proposers else ():
        found.setdefault(
            form.key, Proposal(Form(lettered(form.graph, taken)[0], form.inputs), "eml", derived=True)
        )
    return iter(sorted(found.values(), key=lambda proposal: (proposal.law is None, proposal.form.complexity)))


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
