"""`wheeler.prompt`: the question that a language model would be asked, for a person or an agent to answer."""

import os
from random import Random

import numpy as np

from wheeler.api.options import checked_seed
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose
from wheeler.llm.prompts import prompt_for
from wheeler.llm.question import Question
from wheeler.runs.folder import Run

_RUNNERS_UP = 8


def prompt(run: str | os.PathLike[str], *, describe: str | None = None, seed: int = 0) -> str:
    """What a model would be asked next: the best form so far, after one other that `seed` chooses."""
    opened = Run.of_search(run)
    entries = opened.log.entries()
    verdict = choose(entries, opened.manifest.likelihood, PENALIZE)
    leader = verdict.ranking[0]
    others = sorted({*verdict.front, *verdict.ranking[:_RUNNERS_UP]} - {leader})
    parents = [*Random(checked_seed(seed) + len(entries)).sample(others, min(1, len(others))), leader]
    statement, data = opened.manifest.options.statement, opened.dataset
    if describe is not None:
        statement = statement.described(describe)
    searched = data.take(np.flatnonzero(~np.isin(data.labels, opened.manifest.held_out)))
    return prompt_for(Question(searched, statement), [opened.log[index] for index in parents])
