"""A CEStGM with known values: existence, simulation, graph, operator.

The array-level sampler is in `sampler` and `burn_in`, which load numba.
"""

from cestgm_bayes.process.car import CAR
from cestgm_bayes.process.existence import Existence
from cestgm_bayes.process.gaussian import VAR
from cestgm_bayes.process.graph import node_sets, separated
from cestgm_bayes.process.links import Links
from cestgm_bayes.process.process import Process
from cestgm_bayes.process.spectrum import (
    inverse_spectral_density,
    partial_coherence,
    shrink_factor,
    smallest_eigenvalue,
)

__all__ = [
    "CAR",
    "VAR",
    "Existence",
    "Links",
    "Process",
    "inverse_spectral_density",
    "node_sets",
    "partial_coherence",
    "separated",
    "shrink_factor",
    "smallest_eigenvalue",
]
