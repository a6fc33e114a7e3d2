"""The other scripts' judges, on searches that are given no budget and so end when they have settled.

    by_default.py FOLDER SECONDS SEED SUITE ...

A SUITE is one of public.py's with its noise, as in feynman:0.01, a condition of conditions.py, or textbook,
composed or field; field:eml,evolve names the proposers. A search has one core, and ends after SECONDS at the
latest. Those are CPU seconds, so that other work on the machine has no say.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import conditions
import laws
import public

import wheeler

LAWS = {"textbook": laws.TEXTBOOK, "composed": laws.COMPOSED, "field": laws.FIELD}


def is_recovered(name, law, seed, proposers):
    table = law.sample(seed)
    with tempfile.TemporaryDirectory() as out:
        options = {"group_by": "group", "seed": seed, "jobs": 1, "proposers": proposers or None, "out": out}
        result = wheeler.search(table.drop(columns="clean"), target="y", **options)
        winner, summary = result.to_dict()["winner"], result.run.summary
    found = winner is not None and law.is_recovered_by(winner, table)
    print(f"{'found ' if found else 'MISSED'} {name:24} {summary.stopped} after {summary.seconds:.1f} s")
    return found


def count(folder, suite, seed):
    name, _, detail = suite.partition(":")
    if name in LAWS:
        return sum(is_recovered(*each, seed, detail) for each in LAWS[name].items()), len(LAWS[name])
    if name in conditions.CONDITIONS:
        return conditions.count_found(conditions.ASSAYS, name, seed, jobs=1), len(conditions.ASSAYS)
    problems = list(public.problems(folder, name))
    return public.count(problems, float(detail), seed, jobs=1), len(problems)


if __name__ == "__main__":
    folder, seconds, seed, *suites = sys.argv[1:]
    with patch("time.time", time.process_time), patch("wheeler.api.search.DEFAULT_SECONDS", float(seconds)):
        for suite in suites:
            began = time.process_time()
            found, total = count(Path(folder), suite, int(seed))
            print(
                f"{suite}: {found} of {total}, in {(time.process_time() - began) / total:.1f} s each",
                flush=True,
            )
