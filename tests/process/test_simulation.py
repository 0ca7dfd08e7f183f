from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import solve_discrete_lyapunov

import cestgm_bayes as cg
from cestgm_bayes.errors import ConvergenceWarning
from cestgm_bayes.families import Bernoulli
from cestgm_bayes.process import burn_in, gaussian
from tests.process.truth import assert_mean, assert_moments, chain, statistics, transfer_moments

WIND = cg.ExponentialFamily("von Mises", cg.Interval(0, 2 * np.pi), lambda x: [np.cos(x), np.sin(x)])
DICE = cg.ExponentialFamily("dice", [1, 2, 4, 7], np.sqrt, lambda x: -x / 3, lambda x: x == 2)
TWO_BERNOULLIS = cg.Process(
    {"a": "bernoulli", "b": "bernoulli"},
    {"a": -0.3, "b": 0.2},
    {("a", "b", 0): 0.6, ("a", "a", 1): 0.8, ("a", "b", 1): -1.0, ("b", "b", 1): 0.5},
)


def simulated_statistics(process, frame):
    columns = [column.cat.codes if column.dtype == "category" else column for _, column in frame.items()]
    return statistics(process, np.array(columns, dtype=float))


def midpoints(upper, size):
    return (np.arange(size) + 0.5) * upper / size


def pair(first, second, theta, own, between):
    phi = {("a", "a", 1): own[0], ("b", "b", 1): own[1], ("a", "b", 0): between[0], ("a", "b", 1): between[1]}
    return cg.Process({"a": first, "b": second}, dict(zip("ab", theta, strict=True)), phi)


@pytest.mark.parametrize(
    ("process", "mean", "variance", "correlation"),
    [
        (chain("gaussian", (0, 1.25), 0.5), 0, 4 / 3, 0.5),
        (chain("gaussian", (0, 1.9025), 0.95), 0, 1 / 0.0975, 0.95),
        (chain("bernoulli", -1.2, 1.5), 0.6518442, 0.6518442 * 0.3481558, 0.3420514),
        (chain("poisson", 1.5, -0.1), 2.698126, 3.138148, -0.270360),
        (chain("beta", (1, 2), [[0, -1.5], [-1.5, 0]]), 0.340408, 0.026705, 0.377646),
    ],
)
def test_reference_moments(process, mean, variance, correlation):
    assert_moments(process.simulate(50_000, random_seed=1), mean, variance, variance * correlation)


def test_a_lagged_edge_acts_in_its_direction():
    moments = transfer_moments(TWO_BERNOULLIS, (0, 1), (0, 1))
    assert [*moments[0], moments[2][0, 1], moments[2][1, 0]] == pytest.approx(
        [0.583041, 0.634918, -0.046258, 0.006068], abs=1e-6
    )
    assert_moments(TWO_BERNOULLIS.simulate(50_000, random_seed=2), *moments)


ON_GRIDS = {
    "sticky binary": (chain("bernoulli", -7, 7), range(2)),
    "sticky ordinal": (chain("ordinal", (-5, -10, -30), 5), range(4)),
    "ordinal with many levels": (chain("ordinal", [-0.4] + [0] * 18, 0.02), range(20)),
    "categorical": (chain("categorical", (-1, -2), [[1, 2], [-1, 2]]), range(3)),
    "small binomial": (chain("binomial(6)", -3, 0.5), range(7)),
    "persistent binomial": (chain("binomial(100)", -1.99, 0.0199), range(101)),
    "rare counts": (chain("count", (-3.8, 1), 0.3), range(200)),
    "overdispersed counts": (chain("count", (0.3, 3), 1.2), range(400)),
    "persistent counts": (chain("count(sqrt)", (0.01 * 6, 1.9025 * 4), 0.95 * 4), range(250)),
    "exponential": (chain("exponential", 2, -0.8), midpoints(6, 500)),
    "gamma": (chain("gamma", (1, 2), -0.3), midpoints(20, 300)),
    "custom on an interval": (chain(WIND, (0.5, 0), [[2, 0.5], [-0.5, 2]]), midpoints(2 * np.pi, 100)),
    "custom on points": (chain(DICE, (-2, 0.4), 0.7), DICE.points),
    "persistent Gaussian with a binary": (
        pair("gaussian", "bernoulli", [(-0.025, 1.9025), -1], (0.95, 1), (0.15, -0.1)),
        np.linspace(-20, 20, 121),
        range(2),
    ),
    "rate kept positive by a neighbour": (
        pair("exponential", DICE, (-1, (0, 0)), (0, 0), (3, 0)),
        midpoints(4, 160),
        DICE.points,
    ),
    "sticky binaries that switch together": (
        pair("bernoulli", "bernoulli", (-3.75, -3.75), (3, 3), (1.5, 0)),
        range(2),
        range(2),
    ),
}


@pytest.mark.parametrize("case", ON_GRIDS)
def test_moments_match_the_transfer_matrix(case):
    process, *grids = ON_GRIDS[case]
    path = simulated_statistics(process, process.simulate(10_000, random_seed=3))
    assert_moments(path, *transfer_moments(process, *grids))


@pytest.mark.parametrize("case", ["sticky binary", "sticky ordinal", "persistent Gaussian with a binary"])
def test_the_first_row_is_already_stationary(case):
    process, *grids = ON_GRIDS[case]
    mean, covariance, _ = transfer_moments(process, *grids)
    first = simulated_statistics(process, pd.concat(process.replicate(1, 300, random_seed=4)))
    assert_mean(first, mean)
    assert_mean((first - mean) ** 2, np.diag(covariance))


@pytest.mark.parametrize(("family", "level", "noise"), [("count", 11.5, 0.1), ("count(sqrt)", 316.0, 1.0)])
def test_large_persistent_counts_are_an_ar1_on_their_scale(family, level, noise):
    process = chain(family, np.array([0.0025 * level, 1.9025]) / noise**2, 0.95 / noise**2)
    path = simulated_statistics(process, process.simulate(30_000, random_seed=5))
    assert_moments(path, level, noise**2 / 0.0975, 0.95 * noise**2 / 0.0975)


def test_one_slow_series_among_many_sets_the_burn_in():
    names = [f"x{index}" for index in range(20)]
    theta = dict.fromkeys(names, (1, 1)) | {"x7": (0.0025 * 100, 1.9025)}
    families = dict.fromkeys(names, "count(sqrt)")
    process = cg.Process(families, theta, {("x7", "x7", 1): 0.95})
    plan = burn_in.measure_burn_in(process)
    assert plan.settled
    assert 0.95**plan.padding < 1e-3
    # The slowest mode of an over-relaxed sweep, by Young's formula for a chain.
    omega, jacobi = 1 + plan.overrelaxation, 1.9 / 1.9025
    rate = np.abs(np.roots([1, -omega * jacobi, omega - 1])).max() ** 2
    assert rate**plan.sweeps < 1e-2


def var_and_its_moments():
    a, noise = np.array([[0.95, 0.3], [0, -0.6]]), np.array([[1, 0.7], [0.7, 2]])
    covariance = solve_discrete_lyapunov(a, noise)
    return cg.Process.from_var(a, noise, mean=[100, -3]), np.array([100, -3]), covariance, covariance @ a.T


def test_gaussian_paths_are_exact_from_the_first_row():
    process, mean, covariance, lagged = var_and_its_moments()
    paths = np.array(process.replicate(2, 1500, random_seed=6)) - mean
    assert_mean(paths, 0)
    assert_mean(paths[:, 0, :, None] * paths[:, 0, None, :], covariance)
    assert_mean(paths[:, 0, :, None] * paths[:, 1, None, :], lagged)


def test_gaussian_paths_with_two_lags_have_the_yule_walker_autocovariances():
    paths = np.array(cg.Process.from_var([0.5, 0.3], 1).replicate(3, 1500, random_seed=7))[:, :, 0]
    variance, first = 0.7 / (1.3 * (0.7**2 - 0.25)), 0.5 / 0.7
    assert_mean(paths * paths[:, :1], variance * np.array([1, first, 0.5 * first + 0.3]))


def test_gaussian_processes_past_the_exact_limit_use_gibbs(monkeypatch):
    process, *moments = var_and_its_moments()
    monkeypatch.setattr(gaussian, "MAX_STATE", 1)
    assert_moments(process.simulate(20_000, random_seed=8), *moments)


def test_columns_are_decoded():
    series = {
        "rain": (Bernoulli(["dry", "wet"]), 0),
        "mood": (cg.Ordinal(["low", "fair", "high"]), (0, 0)),
        "wind": (cg.Categorical(["N", "E", "S"]), (0, 0)),
        "hits": ("binomial(8)", 0),
        "cases": ("count", (1, 1)),
        "calls": ("poisson", 1),
        "price": ("positive", (0, 1)),
        "share": ("proportion", (60, 1)),
        "score": ("continuous", (0, 1)),
        "spiky": ("beta", (-0.999, -0.999)),
    }
    process = cg.Process(*({name: entry[part] for name, entry in series.items()} for part in (0, 1)))
    frame = process.simulate(200, random_seed=1)
    assert list(frame) == list(series) and len(frame) == 200
    assert set(frame["rain"]) == {"dry", "wet"}
    assert frame["mood"].dtype == pd.CategoricalDtype(["low", "fair", "high"], ordered=True)
    assert list(frame["wind"].cat.categories) == ["N", "E", "S"] and not frame["wind"].cat.ordered
    assert (frame.dtypes[["hits", "cases", "calls"]] == np.int64).all()
    for name in ("price", "share", "score", "spiky"):
        assert process.families[name].contains(frame[name].to_numpy()).all()


def test_the_seed_alone_decides_the_draws():
    serial = TWO_BERNOULLIS.replicate(30, 70, random_seed=9)
    assert not serial[0].equals(serial[1])
    assert serial[0].equals(TWO_BERNOULLIS.simulate(30, random_seed=9))
    assert not serial[0].equals(TWO_BERNOULLIS.simulate(30, random_seed=10))
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn"))):
        with pool:
            np.testing.assert_array_equal(TWO_BERNOULLIS.replicate(30, 70, 9, executor=pool), serial)


def test_a_process_that_does_not_exist_is_refused():
    with pytest.raises(cg.InputError, match=r"does not exist.*'count'"):
        chain("poisson", 1, 0.1).simulate(10)


def test_a_process_of_unknown_existence_runs_until_it_diverges():
    calm = chain("count", (0, 1), 0.3, -0.5, 0.25)
    assert calm.check().exists == "unknown"
    assert len(calm.simulate(10, random_seed=1)) == 10
    wild = chain("count", (1, 1), -1.0, 0.9)  # grows along x, 0, x, 0, ...
    assert wild.check().exists == "unknown"
    with pytest.raises(cg.InputError, match="diverged"):
        wild.simulate(10, random_seed=1)


def test_a_process_too_slow_to_settle_warns(monkeypatch):
    monkeypatch.setattr(burn_in, "LONGEST_STAGE", 16)
    two_phases = chain("binomial(40)", -20, 0.5)
    with pytest.warns(ConvergenceWarning, match="mixes so slowly"):
        two_phases.simulate(5, random_seed=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 2.5}, "n must be"),
        ({"n": 10**9}, "at most"),
        ({"times": 0}, "times must be"),
        ({"random_seed": -1}, "random_seed"),
        ({"sweeps": 0}, "sweeps must be"),
        ({"padding": -1}, "padding must be"),
        ({"executor": 4}, "submit"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(cg.InputError, match=message):
        TWO_BERNOULLIS.replicate(**{"n": 5, "times": 2} | arguments)
