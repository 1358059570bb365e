"Each special rule of the default fit, on an input that goes wrong without it."

import numpy as np
import pytest

from mbfpca import MbFPCA, MomentFairPCA
from mbfpca.estimators._base import prepare_training
from mbfpca.estimators._default import (
    LEAST_TAU,
    MeasuredRegion,
    first_region,
    least_weights,
    next_step,
    region_without,
    solve_from,
)
from mbfpca.estimators._leaks import Leak
from mbfpca.estimators._mbfpca import Settings, build_problem
from mbfpca.fairness._constraint import Estimate
from mbfpca.fairness._groups import compare_groups
from mbfpca.rows._container import Rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # most of these fits fall short


def noise(rows, columns):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=rows)
    return rng, group, rng.normal(size=(rows, columns))


def kept(model):
    return model.explained_variance_ratio_.sum() / model.history_[0]["variance"]


def weight_on(model, column):
    return (model.components_[:, column] ** 2).sum()


def posed(X, group, settings):
    rng = np.random.default_rng(0)
    training = prepare_training(Rows(X), compare_groups(group, len(X)), settings.n_components, rng)
    return build_problem(training, settings, rng)


class FixedProbes:
    "Probes that read the same AUC in any projection."

    def __init__(self, auc):
        self.leak = Leak({"trees": Estimate(np.array([auc]), np.array([0.001]))}, {})

    def read(self, V):
        return self.leak


@pytest.mark.slow
def test_many_rows_do_not_make_a_trifle_a_missed_bound():
    _, group, X = noise(120_000, 4)
    X *= [2, 1.5, 1.2, 1]
    X[:, 0] *= 1 + 0.03 * group
    model = MbFPCA(3).fit(X, sensitive_features=group)
    assert model.feasible_ and model.tau_[0] == LEAST_TAU


def test_mild_proxies_do_not_shield_a_gross_one():
    rng, group, X = noise(1400, 4)
    X[:, 0] = 3 * (rng.random(1400) < 0.05 + 0.9 * group)
    X[:, 1:3] = 3 * (rng.random((1400, 2)) < 0.35 + 0.2 * group[:, None])
    X = np.column_stack([X, rng.normal(size=1400)])
    model = MbFPCA(3).fit(X, sensitive_features=group)
    assert 0 in model.dropped_features_ and model.leakage_ < 0.6


@pytest.mark.parametrize(("auc", "taken"), [(0.75, False), (0.55, True)])
def test_a_step_must_hide_enough_for_the_variance_it_costs(auc, taken):
    _, group, X = noise(400, 3)
    problem = posed(X * [1.1, 1, 1], group, Settings(1))
    whole = region_without(problem, np.zeros(1, bool), np.empty((0, 3)))
    narrower = region_without(problem, whole.equalised, np.eye(3)[:1])
    assert 0.1 < 1 - problem.retained_fraction(narrower.start) < 0.3
    current = MeasuredRegion(whole, 1.0, FixedProbes(0.8).leak)
    step = next_step(problem, FixedProbes(auc), current, [lambda *_: iter([narrower])], 0, 0.75)
    assert (step is not None) == taken


def test_ruling_out_keeps_a_named_floor():
    _, group, X = noise(1400, 4)
    X[:, 0] *= np.where(group, 1.9, 0.3)
    assert kept(MbFPCA(2, min_variance=0.85).fit(X, sensitive_features=group)) >= 0.85


def test_a_cheap_step_is_taken_although_equal_means_leave_little():
    _, group, X = noise(4000, 5)
    X[:, 0] += 6 * group
    X[:, 1] *= np.where(group, 1.5, 0.84)
    model = MbFPCA(2).fit(X, sensitive_features=group)
    assert kept(model) < 0.5
    assert weight_on(model, 1) < 0.1 and model.leakage_ < 0.56


def test_the_least_weight_has_a_cap_and_grows_past_ten_components():
    _, group, X = noise(200, 30)

    def least(d, tau):
        problem = posed(X, group, Settings(d))
        return least_weights(problem, np.array([tau]))[0] / -problem.unconstrained.cost

    assert least(2, 1e-2) < least(2, 1e-3) == pytest.approx(least(2, LEAST_TAU))
    assert least(10, 1e-3) == pytest.approx(least(2, 1e-3))
    assert least(20, 1e-3) == pytest.approx(2 * least(2, 1e-3))


def test_no_solve_is_spent_on_noise():
    _, group, X = noise(2000, 24)
    X = X * np.linspace(2, 1, 24) + group[:, None]
    ours = MbFPCA(8).fit(X, sensitive_features=group)
    closed = MomentFairPCA(8).fit(X, sensitive_features=group)
    np.testing.assert_allclose(ours.explained_variance_, closed.explained_variance_, rtol=1e-6)


def test_the_solve_has_room_although_equal_means_leave_little():
    _, group, X = noise(600, 4)
    X[:, 0] += 6 * group
    X[:, 1] *= np.where(group, 1.65, 0.44)
    model = MbFPCA(2, critic=False, drop_proxies=False).fit(X, sensitive_features=group)
    assert kept(model) < 0.5 and weight_on(model, 1) < 0.73


def test_a_named_floor_that_equal_means_have_passed_loses_no_more():
    _, group, X = noise(600, 4)
    X[:, 0] += 3 * group
    X[:, 1] *= 1 + 1.5 * group
    ours = MbFPCA(2, min_variance=0.9).fit(X, sensitive_features=group)
    closed = MomentFairPCA(2).fit(X, sensitive_features=group)
    assert kept(ours) < 0.9
    assert ours.explained_variance_.sum() > 0.95 * closed.explained_variance_.sum()


@pytest.mark.parametrize(("auc", "undone"), [(0.65, True), (0.52, False)])
def test_a_noisy_solve_that_hides_no_more_is_undone(data, auc, undone):
    settings = Settings(2, solver="minibatch")
    problem = posed(*data, settings)
    tau = np.array([1e-2])
    region = first_region(problem, tau, settings.policy())
    start = MeasuredRegion(region, problem.retained_fraction(region.start), FixedProbes(0.65).leak)
    outcome = solve_from(problem, tau, settings.policy(), FixedProbes(auc), start)
    assert outcome.undone == undone
    assert np.array_equal(outcome.solution.best.point, region.start) == undone


def test_an_exact_draft_that_is_settled_is_not_solved_again(data):
    X, group = data
    model = MbFPCA(2).fit(X, sensitive_features=group)
    assert model.feasible_ and model.n_iter_ == 2 and model.history_[1]["evaluations"] > 1
