import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cestgm_bayes import markov
from cestgm_bayes.errors import InputError

LAGS = np.arange(1, 6)


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.4), (0.0, 0.9), (0.5, 0.5), (0.0, 0.0)])
def test_frechet_rho_is_a_power_and_meets_its_bound(a, b):
    chain = markov.frechet(a, b)
    assert_allclose(chain.mixing(LAGS).rho, (a + b) ** LAGS, atol=1e-12)
    assert_allclose(chain.rho_bound(), (1 + a + b) / 2)


def test_mardia_rho_is_a_power_of_theta_squared():
    assert_allclose(markov.mardia(-0.8).mixing(LAGS).rho, 0.64**LAGS)


@pytest.mark.parametrize("correlation", [0.5, -0.9])
def test_gaussian_cells_are_normal_probabilities(correlation):
    law = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
    edges = stats.norm.ppf(np.linspace(0, 1, 5)).clip(-9, 9)
    cells = [[law.cdf(edges[[i + 1, j + 1]], lower_limit=edges[[i, j]]) for j in range(4)] for i in range(4)]
    assert_allclose(markov.gaussian_copula(correlation, 4).transition / 4, cells, atol=1e-5)


def test_gaussian_mixing_approaches_the_autoregression():
    assert_allclose(
        markov.gaussian_copula(0.5, 400).mixing(1).loc[1, ["beta", "rho"]], [0.18461, 0.5], atol=5e-4
    )


def test_clayton_agrees_with_its_density():
    def density(u, v):
        return 3 * (u * v) ** -3 * (u**-2 + v**-2 - 1) ** -2.5

    assert_allclose(
        markov.copula_from_density(density).mixing(LAGS), markov.clayton(2).mixing(LAGS), atol=5e-3
    )
    assert_allclose(markov.clayton(0).mixing(1), 0, atol=1e-10)
    assert markov.clayton(500).mixing(1).rho[1] > 0.999


def test_the_first_argument_of_a_density_is_the_earlier_value():
    chain = markov.copula_from_density(lambda u, v: 1 + np.sin(2 * np.pi * (v - u)), 20)
    assert chain.transition[0].argmax() == 5


def test_the_bound_uses_both_functions():
    """This density is ε(u) + ε(v) near its minima; ε₁ alone, with mean 1/2, would give 3/4."""
    chain = markov.copula_from_density(lambda u, v: 1 + (1 - 2 * u) * (1 - 2 * v))
    assert_allclose(chain.mixing(1).rho, 1 / 3, atol=1e-4)
    assert 1 / 3 < chain.rho_bound() < 0.7


def test_a_mixture_with_independence_scales_rho():
    chain = markov.clayton(3)
    mixed = markov.mixture([chain, markov.frechet(0, 0)], [0.6, 0.4])
    assert_allclose(mixed.mixing(LAGS).rho, 0.6**LAGS * chain.mixing(LAGS).rho)


def test_an_independence_sampler_decays_by_its_least_proposal_ratio():
    target, proposal = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    chain = markov.metropolis_hastings(7 * target, np.tile(proposal, (3, 1)))
    assert_allclose(chain.stationary, target)
    assert_allclose(chain.decay_rate, 1 - 0.2 / 0.5)
    assert chain.decay_rate <= chain.rho_bound() <= 1 - 0.2 / 0.5 / 2


def test_a_random_walk_accepts_at_the_known_rate():
    grid = np.linspace(-7, 7, 401)
    chain = markov.metropolis_hastings(stats.norm.pdf, lambda x, y: stats.norm.pdf(y, x, 2.0), grid)
    proposed_in_place = (grid[1] - grid[0]) * stats.norm.pdf(0, scale=2.0)
    accepted = 1 - chain.stationary @ np.diag(chain.transition) + proposed_in_place
    assert_allclose(accepted, 2 / np.pi * np.arctan(2 / 2.0), atol=1e-4)
    assert_allclose(chain.reversed().transition, chain.transition, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: markov.frechet(0.7, 0.7), r"a \+ b <= 1"),
        (lambda: markov.mardia(2), "from -1 to 1"),
        (lambda: markov.clayton(-1), "0 or more"),
        (lambda: markov.gaussian_copula(1), "strictly inside"),
        (lambda: markov.clayton(1, size=10**6), "at most 4096"),
        (lambda: markov.copula_from_density(lambda u, v: u + v), "margins run from"),
        (
            lambda: markov.mixture([markov.mardia(0, 4), markov.mardia(0, 5)], [0.5, 0.5]),
            "share their states",
        ),
        (lambda: markov.metropolis_hastings(stats.norm.pdf, np.eye(2)), "need `states`"),
        (lambda: markov.metropolis_hastings([1, 2], np.ones((2, 2))), "sums to 2"),
        (lambda: markov.metropolis_hastings([0, 0], np.eye(2)), "0 in every state"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
