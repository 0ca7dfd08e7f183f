"""What a node is: its support, its statistics and its base measure."""

from cestgm_bayes.families.base import Family, Law, Tail
from cestgm_bayes.families.constrained import Beta, Constrained, Exponential, Gamma, Poisson, allowed_sign
from cestgm_bayes.families.custom import ExponentialFamily, Interval, Tabulated
from cestgm_bayes.families.discrete import Bernoulli, Binomial, Categorical, Count, Levelled, Ordinal
from cestgm_bayes.families.gaussian import Continuous, Gaussian, Positive, Proportion
from cestgm_bayes.families.names import family_from

__all__ = [
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Constrained",
    "Continuous",
    "Count",
    "Exponential",
    "ExponentialFamily",
    "Family",
    "Gamma",
    "Gaussian",
    "Interval",
    "Law",
    "Levelled",
    "Ordinal",
    "Poisson",
    "Positive",
    "Proportion",
    "Tabulated",
    "Tail",
    "allowed_sign",
    "family_from",
]
