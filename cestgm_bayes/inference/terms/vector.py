"""The two loops over rows that take most of the time. Indices are flat, and counts multiples of BLOCK."""

from cestgm_bayes.arrays import Floats
from cestgm_bayes.compiled.jit import inner
from cestgm_bayes.compiled.lanes import LANES, load, spread, store, total

BLOCK = 4 * LANES


@inner
def dot(left: Floats, left_at: int, right: Floats, right_at: int, count: int) -> float:
    first = second = third = fourth = spread(0.0)
    for t in range(0, count, BLOCK):
        i, j = left_at + t, right_at + t
        first += load(left, i) * load(right, j)
        second += load(left, i + LANES) * load(right, j + LANES)
        third += load(left, i + 2 * LANES) * load(right, j + 2 * LANES)
        fourth += load(left, i + 3 * LANES) * load(right, j + 3 * LANES)
    return total(first + second + (third + fourth))


@inner
def add_scaled(
    target: Floats, target_at: int, source: Floats, source_at: int, count: int, factor: float
) -> None:
    if factor != 0.0:
        for t in range(0, count, LANES):
            store(target, target_at + t, load(target, target_at + t) + factor * load(source, source_at + t))
