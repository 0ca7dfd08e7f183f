"""The compiled loops that draw the levels of a finite series. Random numbers come in as arrays."""

import numpy as np

from cestgm_bayes.arrays import F1, F2, F3, I1
from cestgm_bayes.compiled import lanes
from cestgm_bayes.compiled.jit import inlined, lean
from cestgm_bayes.compiled.lanes import EXP_FLOOR, LANES, item, load, put, spread, store


@lean
def set_weights(out: F1, base: F2, kinds: I1, natural: F2, statistics: F2) -> None:
    """exp(base[kinds[row]] + natural · statistics), as (row, level), over each row's largest.

    `out` is flat, with room for LANES more. Weights below exp(EXP_FLOOR) are zero.
    """
    (count, rows), size = natural.shape, statistics.shape[1]
    for row in range(rows):
        largest = -np.inf
        for level in range(size):
            weight = item(base, item(kinds, row) * size + level)
            weight += item(natural, row) * item(statistics, level)
            for index in range(1, count):
                weight += item(natural, index * rows + row) * item(statistics, index * size + level)
            put(out, row * size + level, weight)
            largest = max(largest, weight)
        for at in range(row * size, (row + 1) * size):
            put(out, at, item(out, at) - largest)
    nothing = 1.001 * np.exp(EXP_FLOOR)
    for at in range(0, rows * size, LANES):
        store(out, at, lanes.maximum(lanes.exp(load(out, at)) - nothing, 0.0))


@inlined
def _pick(weights: F2, row: int, uniform: float) -> int:
    """A level in proportion to the row's weights, which become their running sums."""
    size, mass, level = weights.shape[1], 0.0, 0
    for at in range(row * size, (row + 1) * size):
        mass += item(weights, at)
        put(weights, at, mass)
    for at in range(row * size, (row + 1) * size - 1):
        level += item(weights, at) <= uniform * mass
    return level


@lean
def draw_levels(levels: I1, weights: F2, uniform: F1) -> None:
    """Draw each row's level independently."""
    for row in range(levels.size):
        levels[row] = _pick(weights, row, uniform[row])


@lean
def draw_chain(levels: I1, weights: F2, pair: F3, future: F2, work: F1, uniform: F1) -> None:
    """Draw a whole finite chain: filter backwards, then sample forwards from the state of zeros.

    A state is the oldest of the last few levels, and a code for the others: those `kept`. Level k at row t
    then has the weight weights[t, k] × pair[kept, k, oldest], whose last axis is padded to whole lanes.
    `future`, (rows + 1, state), and `work`, as long as that axis, are work space.
    """
    rows, (recent, size, padded), states = levels.size, pair.shape, future.shape[1]
    for state in range(states):
        future[rows, state] = 1.0
    for time in range(rows - 1, -1, -1):
        mass = spread(0.0)
        for kept in range(recent):
            later = (time + 1) * states + kept * size
            for block in range(0, size, LANES):
                sums = spread(0.0)
                for level in range(size):
                    factor = item(weights, time * size + level) * item(future, later + level)
                    sums += load(pair, (kept * size + level) * padded + block) * factor
                store(work, block, sums)
                mass += sums
            for oldest in range(size):
                put(future, time * states + oldest * recent + kept, item(work, oldest))
        scale = 1 / lanes.total(mass)
        for at in range(time * states, (time + 1) * states):
            put(future, at, item(future, at) * scale)
    oldest = kept = 0
    for time in range(rows):
        for level in range(size):
            factor = item(pair, (kept * size + level) * padded + oldest)
            factor *= item(future, (time + 1) * states + kept * size + level)
            put(weights, time * size + level, item(weights, time * size + level) * factor)
        levels[time] = level = _pick(weights, time, uniform[time])
        oldest, kept = divmod(kept * size + level, recent) if recent > 1 else (level, 0)
