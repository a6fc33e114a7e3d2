import pickle

import numpy as np
import pytest

pytest.importorskip("sklearn")

import sklearn
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from wheeler import WheelerRegressor


def test_scikit_learns_own_checks():
    check_estimator(WheelerRegressor(max_forms=100, proposers=["evolve"]), on_skip=None)


def test_a_search_finds_each_groups_constants(kinetics):
    model = WheelerRegressor(max_forms=300).fit(kinetics[["x"]], kinetics.y, groups=kinetics.group)
    model = pickle.loads(pickle.dumps(model))
    assert model.expression_ == "Vmax*x/(Km + x)"
    assert model.constants_.loc["g2", "Vmax"] == pytest.approx(
        kinetics.attrs["constants"]["g2"]["a"], rel=0.02
    )
    assert model.score(kinetics[["x"]], kinetics.y, groups=kinetics.group) > 0.999


def test_groups_are_routed_through_cross_validation(kinetics):
    X, groups = kinetics[["x"]].to_numpy(), kinetics.group.to_numpy()
    folds = list(StratifiedKFold(3).split(X, groups))
    with sklearn.config_context(enable_metadata_routing=True):
        model = WheelerRegressor("a*x0/(b + x0)").set_fit_request(groups=True).set_score_request(groups=True)
        scores = cross_val_score(model, X, kinetics.y, cv=folds, params={"groups": groups})
    assert scores.min() > 0.99


@pytest.mark.parametrize(("groups", "message"), [(None, "to neither"), (["new"], "no constants for 'new'")])
def test_predict_needs_known_groups(kinetics, groups, message):
    model = WheelerRegressor("a*x0").fit(kinetics[["x"]].to_numpy(), kinetics.y, kinetics.group)
    with pytest.raises(ValueError, match=message):
        model.predict(np.ones((1, 1)), groups)


@pytest.mark.parametrize("as_array", [False, True])
def test_labels_in_x_travel_through_cross_validation(kinetics, as_array):
    X, folds = kinetics[["x", "group"]], list(StratifiedKFold(3).split(kinetics, kinetics.group))
    form, key = ("a*x0/(b + x0)", -1) if as_array else ("a*x/(b + x)", "group")
    model = WheelerRegressor(form, group_by=key, n_jobs=-2)
    predicted = cross_val_predict(model, X.to_numpy() if as_array else X, kinetics.y, cv=folds)
    assert np.corrcoef(predicted, kinetics.y)[0, 1] > 0.99
