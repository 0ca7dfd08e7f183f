import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from cestgm_bayes.errors import InputError
from cestgm_bayes.markov import FiniteChain


def normalised(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def random_chain(size, seed=0):
    return FiniteChain(np.random.default_rng(seed).dirichlet(np.full(size, 0.5), size))


@st.composite
def chains(draw):
    size = draw(st.integers(2, 7))
    weights = draw(arrays(float, (size, size), elements=st.just(0.0) | st.floats(1e-3, 1)))
    return FiniteChain(normalised(weights + 0.01 * np.roll(np.eye(size), 1, axis=1)))


def test_two_states_have_closed_forms():
    chain = FiniteChain([[0.9, 0.1], [0.3, 0.7]])
    lags = np.array([3, 1, 20])
    assert_allclose(chain.stationary, [0.75, 0.25])
    assert_allclose(chain.decay_rate, 0.6)
    assert_allclose(chain.mixing(lags), np.outer(0.6**lags, [2 * 0.75 * 0.25, 1, 0.75]))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(chains())
def test_mixing_inequalities(chain):
    table, rounding = chain.mixing(range(1, 6)), 1e-7
    assert (table.beta <= table.phi + rounding).all()
    assert (table.rho <= 2 * np.sqrt(table.phi) + rounding).all()
    assert (table.rho <= table.rho[1] ** table.index + rounding).all()
    assert table.rho[1] <= chain.rho_bound() + rounding
    assert_allclose(chain.reversed().mixing(range(1, 6))[["beta", "rho"]], table[["beta", "rho"]], atol=1e-7)


def test_large_chains_agree_with_full_decompositions():
    chain = random_chain(120)
    root = np.sqrt(chain.stationary)
    assert_allclose(chain.decay_rate, np.sort(np.abs(np.linalg.eigvals(chain.transition)))[-2])
    assert_allclose(chain.mixing(1).rho, np.linalg.svdvals(root[:, None] * chain.transition / root)[1])


def test_a_long_cycle_never_mixes():
    cycle = FiniteChain(np.roll(np.eye(60), 1, axis=1))
    assert_allclose([cycle.decay_rate, cycle.mixing(7).rho[7]], 1)


def test_transient_states_do_not_count_towards_phi():
    chain = FiniteChain([[0.9, 0.1, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]])
    assert_allclose(chain.mixing(1), 0, atol=1e-15)


def test_simulated_steps_follow_the_transition_matrix():
    chain = random_chain(3)
    path = chain.simulate(50_000, random_seed=1, start=2)
    counts = np.zeros((3, 3))
    np.add.at(counts, (path[:-1], path[1:]), 1)
    error = np.sqrt(chain.transition * (1 - chain.transition) / counts.sum(axis=1, keepdims=True))
    assert path[0] == 2
    assert (np.abs(normalised(counts) - chain.transition) < 4 * error).all()


def test_filter_and_smoother_agree_with_enumeration():
    chain, likelihood = random_chain(3), np.random.default_rng(2).random((5, 3))
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    prior = chain.stationary[paths[:, 0]] * chain.transition[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    joint = prior[:, None] * likelihood[np.arange(5), paths].cumprod(axis=1)
    filtered = np.array([np.bincount(paths[:, t], joint[:, t]) for t in range(5)])
    smoothed = np.array([np.bincount(paths[:, t], joint[:, -1]) for t in range(5)])
    assert_allclose(chain.filter(likelihood), normalised(filtered))
    assert_allclose(chain.smooth(likelihood), normalised(smoothed))
    assert_allclose(chain.log_likelihood(likelihood), np.log(joint[:, -1].sum()))


def test_a_filter_of_noiseless_differences_never_forgets():
    """Example 1.1 of the filter paper: the state is two coin flips; we see whether they differ."""
    pairs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    chain = FiniteChain(0.5 * (pairs[:, 1:] == pairs[:, 0]), states=pairs)
    seen = np.ptp(chain.simulate(300, random_seed=1, start=0), axis=1)
    matches = seen[:, None] == np.ptp(pairs, axis=1)
    assert_allclose(chain.mixing(2), 0, atol=1e-15)
    assert_allclose(chain.forgetting(matches, start=0), 0.5)
    assert chain.forgetting(np.where(matches, 0.9, 0.1), start=0)[-1] < 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FiniteChain([[0.5, 0.6], [0.5, 0.5]]), "sum to 1 in every row"),
        (lambda: FiniteChain([[1.5, -0.5], [0.5, 0.5]]), "not negative"),
        (lambda: FiniteChain([[0.5, 0.5]]), "square"),
        (lambda: FiniteChain(np.eye(2)), "2 closed classes"),
        (lambda: FiniteChain([[0, 1], [1, 0]], stationary=[1, 0]), "changes `stationary`"),
        (lambda: FiniteChain([[1]], states=["a", "b"]), "2 labels for 1 states"),
        (lambda: random_chain(2).mixing([0]), "1 or more"),
        (lambda: random_chain(2).mixing(1.5), "whole number"),
        (lambda: random_chain(2).simulate(5, start=2), "from 0 to 1"),
        (lambda: random_chain(2).filter(np.ones((4, 3))), r"shape \(n, 2\)"),
        (lambda: random_chain(2).filter([[1, 1], [0, 0], [1, 1]]), "Observation 1 is impossible"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
