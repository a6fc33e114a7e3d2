"""The choice of a winner, on entries with made-up scores."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from wheeler import InputError, WheelerError
from wheeler.inference.policy import Policy
from wheeler.inference.winner import choose
from wheeler.models.noise import EVEN, RELATIVE
from wheeler.runs.submission import Charges, Entry

GROUPS = 40
NUMBERS = itertools.count()


def entry(score, constants=2, complexity=9, failed=(), rows=30, **fields):
    scores = np.zeros(GROUPS) + score
    scores[list(failed)] = np.nan
    return Entry(
        expression=f"form {next(NUMBERS)}",
        constants=tuple("abcdef"[:constants]),
        complexity=complexity,
        rows=np.zeros(GROUPS, int) + rows,
        scores=scores,
        losses=np.exp(-2 * scores),
        **{"origin": "evolve"} | fields,
    )


def verdict(*entries, policy=None, select="parsimony"):
    constant = entry(0, 1, 2, rows=entries[0].rows)
    return choose([constant, *entries], "gain", policy and Policy.parse(policy), select)


def test_a_larger_form_must_gain_more_than_luck_gives():
    law, padded, better = entry(3), entry(3.03, 3, 13), entry(3.3, 3, 13)
    assert verdict(law, padded).winner == 1
    assert verdict(law, padded, select="score").winner == 2
    assert verdict(law, better).winner == 2


def test_one_near_perfect_group_does_not_carry_a_form():
    lucky = entry([15] + [3.1] * 39, 3, 13, rows=6)
    assert verdict(entry(3, rows=6), lucky).winner == 1


def test_groups_with_too_few_rows_neither_reward_nor_block():
    rows, rng = np.array([30] * 10 + [3] * 30), np.random.default_rng(0)
    last, rest = rng.chisquare(1, GROUPS), (rng.normal(size=(GROUPS, 27)) ** 2).sum(axis=1) * (rows == 30)

    def scores(squares):
        return np.where(squares > 0, -0.5 * np.log((squares + 1e-30) / (400 * (rows - 1))), 23)

    law, interpolating = entry(scores(rest + last), rows=rows), entry(scores(rest), 3, 13, rows=rows)
    assert verdict(law, interpolating).winner == 1
    assert verdict(entry(scores(3 * rest + last), rows=rows), interpolating).winner == 2


def test_a_form_is_ranked_once_by_its_best_fit():
    first = entry(2.9)
    assert verdict(first, replace(first, scores=first.scores + 0.1)).ranking == [2, 0]


def test_the_front_rises_in_complexity_and_score():
    forms = entry(3), entry(2.5), entry(1, 1, 4), entry(2, 3, 14), entry(3.02, 3, 15)
    assert verdict(*forms).front == [0, 3, 1, 5]


@pytest.mark.parametrize(
    ("policy", "winner"),
    [
        ("reject", 1),
        ("tolerate:1", 1),
        ("tolerate:2", 2),
        ("tolerate:5%", 2),
        ("penalize", 2),
        ("penalize:-60", 1),
    ],
)
def test_the_policy_settles_38_good_groups_against_40_mediocre(policy, winner):
    assert verdict(entry(1), entry(3, failed=[0, 1]), policy=policy).winner == winner


def test_only_decisive_evidence_makes_a_contest():
    contest = verdict(entry(1), entry(3, failed=[0, 1]))
    assert (contest.winner, contest.contested) == (None, {"reject": 1, "tolerate:25%": 2})
    assert verdict(entry(3), entry(3.02, failed=[0, 1])).winner == 1


def test_failing_on_the_hard_groups_gains_nothing():
    assert verdict(entry([0.1] * 5 + [3] * 35), entry(2.9, failed=range(5)), policy="tolerate:5").winner == 1


def test_a_group_that_no_form_can_use_is_left_out():
    found = choose([entry(0, 1, 2, failed=[7]), entry(3, failed=[7])], "gain")
    assert (found.winner, found.unusable) == (1, [7])
    with pytest.raises(WheelerError, match="every group"):
        choose([entry(0, failed=range(GROUPS))], "gain")


def test_rivals_and_poorly_fitted_groups_are_named():
    scores = np.array([0.5] + [3] * 39)
    found = verdict(entry(scores), entry(scores - 0.001), entry(scores), entry(scores - 0.5))
    assert (found.winner, found.rivals, found.poorly_fitted) == (1, [2], [0])


@pytest.mark.parametrize(
    "text", ["", "ignore", "tolerate", "tolerate:-1", "tolerate:1.5", "penalize:nan", "reject:1"]
)
def test_a_bad_policy_lists_the_good_ones(text):
    with pytest.raises(InputError, match="tolerate:N"):
        Policy.parse(text)


def itemised(*entries):
    """As a run of today has them."""
    constant = entry(0, 1, 2, origin="baseline")
    return [
        replace(e, charges=e.charges or Charges(size=e.complexity, inputs=1)) for e in (constant, *entries)
    ]


def test_only_the_forms_under_the_last_noise_count():
    first, second = (entry(0, 1, 2, origin="baseline", noise=noise) for noise in (EVEN, RELATIVE))
    log = [first, entry(9, noise=EVEN), entry(3, noise=RELATIVE), second, entry(2, noise=RELATIVE)]
    assert choose(log, "gain").ranking == [2, 4, 3]
    assert choose(log[:3], "gain").winner == 1  # The search was killed before the change was complete.


def test_a_classic_law_wins_unless_the_groups_agree_that_it_is_behind():
    law = entry(3, complexity=20, origin="catalogue", law="Bateman")
    by_few, by_all = entry([3.8] * 2 + [3] * 38, complexity=12), entry(3.04, complexity=12)
    assert choose(itemised(law, by_few), "gain").merit.argmax() == 2
    assert choose(itemised(law, by_few), "gain").winner == 1
    found = choose(itemised(law, by_all), "gain")
    assert (found.winner, found.classic) == (2, 1)


def test_undetermined_constants_lose_a_close_contest_and_no_other():
    charges = Charges(size=9, inputs=1, unsound=2)
    assert choose(itemised(entry(3), entry(3.005, charges=charges)), "gain").winner == 1
    assert choose(itemised(entry(3), entry(3.1, charges=charges)), "gain").winner == 2
