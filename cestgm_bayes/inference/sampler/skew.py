"""The coordinates in which the weight of a rare level moves.

Its logarithm u has a long left tail, in which a Gaussian proposal sticks. So moves act on z, with
u = z - SLANT · (√(z² + knee²) - knee), which is close to normal. Both are zero at the pilot fit.
"""

import math

from cestgm_bayes.arrays import F1, F2
from cestgm_bayes.compiled.jit import inlined, inner
from cestgm_bayes.compiled.lanes import item, put
from cestgm_bayes.inference.sampler.records import Chain
from cestgm_bayes.inference.terms.vector import row_product

SLANT = 0.7  # du/dz runs from 1 + SLANT on the far left to 1 - SLANT on the far right


@inlined
def is_skewed(chain: Chain, group: int) -> bool:
    start = chain.guide.skew.start
    return group < chain.point.terms.layout.nodes and start[group] < start[group + 1]


@inlined
def _add(rows: F2, level: int, vector: F1, at: int, size: int, factor: float) -> None:
    for i in range(size):
        put(vector, at + i, item(vector, at + i) + factor * item(rows, level * rows.shape[1] + i))


@inlined
def _straightened(u: float, knee: float) -> float:
    shifted, rest = u - SLANT * knee, 1 - SLANT**2
    return (shifted + SLANT * math.sqrt(shifted**2 + rest * knee**2)) / rest


@inner
def skew_pull(chain: Chain, node: int, row: int) -> None:
    """Turn the gradient from `row` on into that of the density of z."""
    skew, starts = chain.guide.skew, chain.point.terms.layout.group_start
    size = starts[node + 1] - starts[node]
    for level in range(skew.start[node], skew.start[node + 1]):
        knee = skew.knee[level]
        z = _straightened(
            row_product(skew.reading, level, chain.point.x, starts[node], size) - skew.origin[level], knee
        )
        root = math.sqrt(z * z + knee * knee)
        bend = z * row_product(skew.direction, level, chain.pull, row, size) + knee**2 / (
            root * (root - SLANT * z)
        )
        _add(skew.reading, level, chain.pull, row, size, -SLANT * bend / root)


@inner
def skew_change(chain: Chain, node: int, row: int) -> float:
    """Redo the change just made from `row` on as one of z, and return the log Jacobian."""
    skew, starts, jacobian = chain.guide.skew, chain.point.terms.layout.group_start, 1.0
    size = starts[node + 1] - starts[node]
    for level in range(skew.start[node], skew.start[node + 1]):
        knee = skew.knee[level]
        old = _straightened(
            row_product(skew.reading, level, chain.saved, row, size) - skew.origin[level], knee
        )
        new = old - row_product(
            skew.reading, level, chain.change, row, size
        )  # `change` is already the way back
        old_root, new_root = math.sqrt(old * old + knee * knee), math.sqrt(new * new + knee * knee)
        _add(skew.direction, level, chain.point.x, starts[node], size, SLANT * (old_root - new_root))
        jacobian *= (1 - SLANT * new / new_root) / (1 - SLANT * old / old_root)
    return math.log(jacobian)
