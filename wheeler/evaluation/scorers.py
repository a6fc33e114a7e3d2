"""The built-in scorers, by name. Each is made of the points that a user's module has."""

from typing import Any

from wheeler.data import Dataset
from wheeler.errors import InputError
from wheeler.evaluation import spikes
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scores import cross_validated, minus_loss, mse
from wheeler.evaluation.shape import with_gain_and_offset
from wheeler.fitting import firing
from wheeler.inference.learning import Unknown
from wheeler.models.noise import KNOWN, POISSON, RELATIVE, ROBUST, Noise
from wheeler.runs.submission import Likelihood


def _needs_sigma(dataset: Dataset) -> None:
    if dataset.sigma is None:
        raise InputError("The chi2 scorer needs each row's standard deviation. Name its column with --sigma.")


def _has_no_sigma(dataset: Dataset) -> None:
    if dataset.sigma is not None:
        raise InputError(
            "This scorer works out each row's error from the fit. Leave out --sigma, or use chi2."
        )


def _has_counts(dataset: Dataset) -> None:
    _has_no_sigma(dataset)
    if (least := dataset.y.min()) < 0:
        raise InputError(f"The poisson scorer is for counts, and {dataset.target!r} goes down to {least:g}.")


def _built_in(name: str, likelihood: Likelihood, **points: Any) -> Scorer:
    return Scorer(name, name, likelihood, **points)


def _for_spikes(name: str, distance: int) -> Scorer:
    score = spikes.SpikeDistance(distance)
    return _built_in(name, "unknown", bind=spikes.spike_train, score=score, check=spikes.check_layout)


SCORERS = {
    scorer.name: scorer
    for scorer in (
        Scorer(),
        _built_in("even", "gain", unknown=Unknown.LEVELS),
        _built_in("mse", "squares", score=mse, unknown=Unknown.NOTHING),
        _built_in(
            "chi2",
            "squares",
            score=minus_loss,
            noise=Noise(levels=KNOWN),
            unknown=Unknown.NOTHING,
            check=_needs_sigma,
        ),
        _built_in("shape", "gain", adapt=with_gain_and_offset, unknown=Unknown.LEVELS),
        _built_in("robust", "gain", noise=ROBUST, unknown=Unknown.LEVELS),
        _built_in(
            "poisson",
            "log-likelihood",
            noise=POISSON,
            unknown=Unknown.LEVELS | Unknown.DISPERSION,
            check=_has_counts,
        ),
        _built_in(
            "relative", "gain", noise=RELATIVE, unknown=Unknown.LEVELS | Unknown.FLOOR, check=_has_no_sigma
        ),
        _built_in("cv", "gain", score=cross_validated),
        _for_spikes("event-count", firing.EVENT_COUNT),
        _for_spikes("van-rossum", firing.VAN_ROSSUM),
        _for_spikes("victor-purpura", firing.VICTOR_PURPURA),
    )
}
