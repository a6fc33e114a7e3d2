"""Spike trains, judged on a timescale of your own choosing."""

from wheeler.evaluation.spikes import spike_train, victor_purpura

bind = spike_train


def metric(y_pred, y_true):
    return victor_purpura(y_pred, y_true, tau=0.05)
