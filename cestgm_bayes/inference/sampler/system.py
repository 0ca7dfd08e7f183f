"""The Gaussian approximation of the target over the groups of one move: exact gradient, stored curvature."""

import math

import numpy as np

from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.compiled.lanes import LANES, item, load, store
from cestgm_bayes.inference.layout import Layout
from cestgm_bayes.inference.sampler.records import Chain
from cestgm_bayes.inference.sampler.warp import is_warped, warp_pull
from cestgm_bayes.inference.target import memory_log_prior
from cestgm_bayes.inference.terms.node import add_gradient


@inner
def nodes_of(layout: Layout, group: int) -> tuple[int, int]:
    """A block's two nodes; for other groups the second is -1."""
    pair = group - 2 * layout.nodes
    if pair >= 0:
        return layout.first[pair], layout.second[pair]
    return (group if group < layout.nodes else group - layout.nodes), -1


@inner
def size_of(layout: Layout, group: int) -> int:
    return layout.group_start[group + 1] - layout.group_start[group]


@inner
def append(chain: Chain, count: int, group: int, role: int) -> int:
    chain.groups[count], chain.roles[count] = group, role
    chain.offsets[count + 1] = chain.offsets[count] + size_of(chain.point.terms.layout, group)
    return count + 1


@inner
def slot_of(chain: Chain, group: int, node: int) -> int:
    """A group's first row in a node's information matrix, or -1 if it has none."""
    layout = chain.point.terms.layout
    a, b = nodes_of(layout, group)
    if node != a and node != b:
        return -1
    if b >= 0:
        return chain.guide.slot[group - 2 * layout.nodes, 0 if node == a else 1]
    return 0 if group < layout.nodes else size_of(layout, node)


@inner
def _fill(chain: Chain, count: int) -> None:
    """The upper triangle of the curvature, prior included."""
    layout, guide, target, matrix = chain.point.terms.layout, chain.guide, chain.target, chain.factor
    for row in range(chain.offsets[count]):
        for column in range(row - row % LANES, chain.offsets[count], LANES):
            store(matrix, row * matrix.shape[1] + column, 0.0)
    for place in range(count):
        group, top = chain.groups[place], chain.offsets[place]
        size, pair = size_of(layout, group), group - 2 * layout.nodes
        for i in range(size):
            if pair < 0:
                matrix[top + i, top + i] = target.own_precision[layout.group_start[group] + i]
            else:
                at = target.matrix_start[pair] + i * size
                for j in range(size):
                    matrix[top + i, top + j] = (
                        guide.curvature[at + j] + chain.tension[pair] * target.slab[at + j]
                    )
        for node in nodes_of(layout, group):
            slot = slot_of(chain, group, node) if node >= 0 else -1
            for later in range(place + (pair >= 0), count if slot >= 0 else 0):
                other_slot = slot_of(chain, chain.groups[later], node)
                for i in range(size if other_slot >= 0 else 0):
                    at = guide.information_start[node] + (slot + i) * guide.local_size[node] + other_slot
                    for j in range(chain.offsets[later + 1] - chain.offsets[later]):
                        matrix[top + i, chain.offsets[later] + j] += guide.information[at + j]


@inner
def set_factor(chain: Chain, count: int) -> bool:
    """Factor the curvature as U'U in place. Most groups do not meet, so zeros are skipped."""
    _fill(chain, count)
    matrix, size, stride = chain.factor, chain.offsets[count], chain.factor.shape[1]
    for row in range(size):
        here = row * stride
        start = row - row % LANES
        for above in range(row):
            factor = item(matrix, above * stride + row)
            if factor != 0.0:
                for column in range(start, size, LANES):
                    store(
                        matrix,
                        here + column,
                        load(matrix, here + column) - factor * load(matrix, above * stride + column),
                    )
        if not matrix[row, row] > 0.0:
            return False
        scale = 1 / math.sqrt(matrix[row, row])
        for column in range(start, size, LANES):
            store(matrix, here + column, load(matrix, here + column) * scale)
    return True


@inner
def whiten(chain: Chain, size: int, vector: np.ndarray) -> None:
    """Solve U' y = vector in place."""
    stride = chain.factor.shape[1]
    for row in range(size):
        value = vector[row] / item(chain.factor, row * stride + row)
        for column in range(row + 1, size):
            vector[column] -= value * item(chain.factor, row * stride + column)
        vector[row] = value


@inner
def set_pull(chain: Chain, count: int) -> None:
    point, target = chain.point, chain.target
    layout = point.terms.layout
    for place in range(count):
        group, top = chain.groups[place], chain.offsets[place]
        start, size, pair = layout.group_start[group], size_of(layout, group), group - 2 * layout.nodes
        for i in range(size):
            chain.pull[top + i] = 0.0
            if pair < 0:
                chain.pull[top + i] = (
                    target.tilt[start + i] - target.own_precision[start + i] * point.x[start + i]
                )
        if pair >= 0 and point.on[pair]:
            tension = chain.tension[pair]
            for i in range(size):
                for j in range(size):
                    chain.pull[top + i] -= (
                        tension * target.slab[target.matrix_start[pair] + i * size + j] * point.x[start + j]
                    )
        for node in nodes_of(layout, group):
            if node >= 0 and target.weight[node] > 0.0:
                add_gradient(point, node, group, target.weight[node], chain.pull, top)
        if is_warped(chain, group):
            chain.pull[top + 1] += memory_log_prior(target, group, point.x[start + 1])[1]
            warp_pull(chain, group, top)
    whiten(chain, chain.offsets[count], chain.pull)
