"""Finite Markov chains: mixing coefficients, filtering, and chains built from copulas and samplers."""

from cestgm_bayes.markov.chain import FiniteChain, mixture
from cestgm_bayes.markov.copulas import clayton, copula_from_density, frechet, gaussian_copula, mardia
from cestgm_bayes.markov.metropolis import metropolis_hastings

__all__ = [
    "FiniteChain",
    "clayton",
    "copula_from_density",
    "frechet",
    "gaussian_copula",
    "mardia",
    "metropolis_hastings",
    "mixture",
]
