"""The slab: a block is measured against its two nodes' spread given all the others, as a partial coherence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from cestgm_bayes.arrays import Floats, Ints
from cestgm_bayes.inference.encoding import Encoding
from cestgm_bayes.inference.matrices import by_size
from cestgm_bayes.inference.pilot.spectra import Spectra, block_information
from cestgm_bayes.inference.prior import SpikeAndSlab

RARE_VARIANCE = (
    0.05  # the least variance of a discrete node, in squared steps: bounds the prior log odds ratio
)


@dataclass(frozen=True)
class Slab:
    precision: Floats  # flat
    constant: Floats  # log density at zero


def slab_of(encoding: Encoding, residual: Spectra, prior: SpikeAndSlab, pairs: Ints) -> Slab:
    layout = encoding.layout
    floor = RARE_VARIANCE * np.array([coding.step for coding in encoding.codings]) ** 2
    spectra = residual.flat_at(encoding.terms.order == 0).at_least(floor)
    precision = block_information(spectra, spectra, layout, pairs) / prior.scale**2
    sizes, signed = layout.block_size[pairs], encoding.sign[layout.block_start[pairs]] != 0
    constant = np.empty(len(pairs))
    for chosen, entries in by_size(sizes):
        size, df = entries.shape[1], prior.df
        # With independent signs, keeping one orthant keeps exactly 2^-size of the slab.
        precision[entries[signed[chosen]]] *= np.eye(size)
        if np.isinf(df):
            peak = -size / 2 * np.log(2 * np.pi)
        else:
            peak = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
        constant[chosen] = (
            peak + np.linalg.slogdet(precision[entries])[1] / 2 + signed[chosen] * size * np.log(2)
        )
    return Slab(precision, constant)


def slab_tensions(distance: Floats, sizes: Ints, df: float) -> Floats:
    return np.ones(len(sizes)) if np.isinf(df) else (df + sizes) / (df + distance)


def slab_penalties(distance: Floats, sizes: Ints, df: float) -> Floats:
    """How far the log density is below its peak."""
    return distance / 2 if np.isinf(df) else (df + sizes) * np.log1p(distance / df) / 2
