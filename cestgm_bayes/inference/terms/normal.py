"""The term of a Gaussian node.

With Q the banded precision of the scored rows (its diagonal alone, site-wise) and e = precision · y - field,
the residual is r = Q⁻¹ e and the term is (log det Q - e · r) / 2. Q = L D L' is the same in every segment.
"""

import math

import numpy as np

from cestgm_bayes.arrays import F1
from cestgm_bayes.compiled.jit import any_int, inner
from cestgm_bayes.compiled.lanes import LANES, item, load, put, store
from cestgm_bayes.inference.terms.node import own_lags_at, precision_of
from cestgm_bayes.inference.terms.records import NO_ROWS, Point
from cestgm_bayes.inference.terms.vector import dot

LOG_TWO_PI = math.log(2 * math.pi)
SETTLED = 1e-13


def scratch_size(longest_segment: int, lags: int) -> int:
    return (longest_segment + 1) * (lags + 3) * (lags + 2)


@inner
def _factor(point: Point, node: int, length: int) -> int:
    """Write the rows of L D L' until they stop changing; return the last, or -1 if Q is not positive.

    Row i of the scratch has d + 2 parts: the values, then their derivatives in the precision and in each
    own lag. A part is D_i, L[i, i-1], ..., L[i, i-d], the sum of log D up to i, and that sum's last term.
    """
    order, table = point.terms.order[node], point.scratch
    part, lags_at = order + 3, own_lags_at(point.terms.layout, node)
    stride = part * (order + 2)
    precision = precision_of(point, node)
    for i in range(length):
        here, reach = i * stride, min(i, order)
        for index in range(stride):
            table[here + index] = 0.0
        for step in range(reach + 1):
            lag = reach - step  # lag 0, the diagonal, comes last
            there = here - lag * stride
            for way in range(order + 2):
                at = way * part
                if way == 0:
                    entry = -point.x[lags_at + lag - 1] if lag else precision
                else:
                    entry = (-1.0 if lag else 1.0) if way == lag + 1 else 0.0
                for far in range(lag + 1, reach + 1):
                    left, right, pivot = here + far, there + far - lag, here - far * stride
                    entry -= table[at + left] * table[right] * table[pivot]
                    if way:
                        entry -= table[left] * (
                            table[at + right] * table[pivot] + table[right] * table[at + pivot]
                        )
                if lag and way:
                    entry -= table[here + lag] * table[at + there]
                table[at + here + lag] = entry / table[there] if lag else entry
        if not table[here] > 0.0:
            return -1
        settled = i > order
        for way in range(order + 2):
            at = here + way * part
            term = table[at] / table[here] if way else math.log(table[here])
            table[at + order + 1] = term + (table[at - stride + order + 1] if i else 0.0)
            table[at + order + 2] = term
            for lag in range(order + 1):
                settled = settled and abs(table[at + lag] - table[at - stride + lag]) <= SETTLED * abs(
                    table[at + lag]
                )
        if settled:
            return i
    return length - 1


@inner
def _recur(
    source: F1, target: F1, at: int, step: int, count: int, gain: float, slope: float, last: float
) -> float:
    """target[t] = gain · source[t] - slope · target[t - step], two rows a turn to halve the wait."""
    for t in range(at, at + step * (count - 1), 2 * step):
        near = gain * item(source, t)
        far = gain * item(source, t + step) - slope * near
        put(target, t, near - slope * last)
        last = far + slope * slope * last
        put(target, t + step, last)
    if count % 2:
        target[at + step * (count - 1)] = last = gain * source[at + step * (count - 1)] - slope * last
    return last


@inner
def _solve(point: Point, node: int, start: int, length: int, last: int) -> None:
    """Solve Q r = e over one segment; e is in the field."""
    order, table = point.terms.order[node], point.scratch
    stride = (order + 3) * (order + 2)
    error = point.field[0, start : start + length]
    residual = point.residual[
        point.side[node], point.terms.layout.statistic_start[node], start : start + length
    ]
    head = min(length, last) if order == 1 else length  # the rows after it share one coefficient
    pivot, slope = table[last * stride], table[last * stride + 1]
    carried = 0.0  # the nearest lag stays in a register: the recursion is bound by latency
    for i in range(head):
        row, value = min(i, last) * stride, error[i]
        for lag in range(2, min(i, order) + 1):
            value -= table[row + lag] * residual[i - lag]
        carried = value - table[row + 1] * carried
        residual[i] = carried
    _recur(error, residual, head, any_int(1), length - head, 1.0, slope, carried)
    carried = _recur(residual, residual, length - 1, any_int(-1), length - head, 1 / pivot, slope, 0.0)
    for i in range(head - 1, -1, -1):
        value = residual[i] / table[min(i, last) * stride]
        for lag in range(2, min(length - 1 - i, order) + 1):
            value -= table[min(i + lag, last) * stride + lag] * residual[i + lag]
        carried = value - table[min(i + 1, last) * stride + 1] * carried
        residual[i] = carried


@inner
def _write_rows(point: Point, node: int, start: int, length: int, last: int, directions: int) -> None:
    order, table = point.terms.order[node], point.scratch
    stride = (order + 3) * (order + 2)
    residual = point.residual[point.side[node], point.terms.layout.statistic_start[node]]
    for direction in range(directions):
        step = 1 if direction else -1
        for i in range(length):
            t = start + i if direction else start + length - 1 - i
            innovation = residual[t]
            for lag in range(1, min(length - 1 - i, order) + 1):
                innovation += table[min(i + lag, last) * stride + lag] * residual[t + step * lag]
            row = min(i, last) * stride
            point.rows[direction, t] = (table[row + order + 2] - LOG_TWO_PI - table[row] * innovation**2) / 2


def normal_term(point: Point, node: int, rows: int) -> float:
    terms = point.terms
    layout, span, lags, order = terms.layout, terms.span, terms.layout.lags, terms.order[node]
    side, first, segments = point.side[node], layout.statistic_start[node], terms.segments
    residual, residual_at = point.residual, (side * point.residual.shape[1] + first) * terms.width
    own_at, lags_at, gradient = layout.group_start[node] + 1, own_lags_at(layout, node), point.core_gradient
    longest = 0
    for segment in range(len(segments) - 1):
        longest = max(longest, segments[segment + 1] - segments[segment] - 2 * lags)
    last = _factor(point, node, longest)
    if last < 0:
        return -np.inf
    precision = precision_of(point, node)
    for t in range(lags, lags + span, LANES):
        error = (precision * load(point.deviation, first * terms.width + t) - load(point.field, t)) * load(
            terms.scored, t
        )
        store(point.field, t, error)
        store(residual, residual_at + t, error * (1 / precision))

    log_determinant = 0.0
    if order == 0:
        log_determinant = terms.scored_count * math.log(precision)
        gradient[side, own_at] = terms.scored_count / precision / 2
    for segment in range(len(segments) - 1 if order or rows != NO_ROWS else 0):
        start = segments[segment] + lags
        length = segments[segment + 1] - lags - start
        if order:
            _solve(point, node, start, length, last)
            row = min(length - 1, last)
            for way in range(order + 2):
                at = (row * (order + 2) + way) * (order + 3) + order + 1
                summed = point.scratch[at] + (length - 1 - row) * point.scratch[at + 1]
                if way == 0:
                    log_determinant += summed
                else:
                    gradient[side, own_at + way - 1] += summed / 2
        _write_rows(point, node, start, length, last, rows)

    at = residual_at + lags
    squares = dot(residual, at, residual, at, span)
    gradient[side, own_at] += squares / 2 - dot(
        residual, at, point.deviation, first * terms.width + lags, span
    )
    for lag in range(order):
        gradient[side, lags_at + lag] -= dot(residual, at, residual, at + lag + 1, span)
    return (
        log_determinant - terms.scored_count * LOG_TWO_PI - dot(residual, at, point.field, lags, span)
    ) / 2
