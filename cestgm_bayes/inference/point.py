"""Making and evaluating a `Point` from Python."""

import numpy as np

from cestgm_bayes.arrays import Bools, Floats
from cestgm_bayes.compiled.jit import entry_point
from cestgm_bayes.compiled.lanes import aligned_zeros
from cestgm_bayes.compiled.record import entry_signature
from cestgm_bayes.inference.encoding import Completion
from cestgm_bayes.inference.layout import pointers
from cestgm_bayes.inference.terms import closed, finite, messages, normal
from cestgm_bayes.inference.terms.node import evaluate_all, margin
from cestgm_bayes.inference.terms.records import FINITE, NO_ROWS, Point, Terms

_KERNELS = (normal.normal_term, finite.finite_term, closed.closed_term)


def kernel_addresses(terms: Terms) -> list[int]:
    """Only the kinds of term that the model has are compiled."""
    signature = entry_signature(Point)
    return [
        entry_point(kernel, signature).address if kind in terms.kind else 0
        for kind, kernel in enumerate(_KERNELS)
    ]


def scratch_size(terms: Terms) -> int:
    layout = terms.layout
    shapes = set(zip(np.diff(terms.state_start).tolist(), terms.order.tolist(), strict=True))
    return max(
        normal.scratch_size(int(np.diff(terms.segments).max()), layout.lags),
        int(layout.statistic_count.max()) * terms.width,
        *(messages.scratch_size(terms.span, states, order) for states, order in shapes),
    )


def make_point(terms: Terms, completion: Completion, x: Floats, on: Bools, effects: Floats) -> Point:
    """The point works on these very arrays. Its terms are not yet evaluated."""
    layout = terms.layout
    widest = int(layout.statistic_count.max())
    point = Point(
        terms=terms,
        kernels=np.array(kernel_addresses(terms)),
        x=x,
        on=on,
        neighbours=np.empty((layout.nodes, layout.nodes), dtype=np.int64),
        degree=np.zeros(layout.nodes, dtype=np.int64),
        effects=effects,
        deviation=completion.deviation,
        state=completion.state,
        state_count=np.zeros(terms.state_start[-1]),
        side=np.zeros(layout.nodes, dtype=np.int64),
        value=np.zeros((2, layout.nodes)),
        residual=np.zeros((2, *completion.deviation.shape)),
        core_gradient=np.zeros((2, layout.group_start[layout.nodes])),
        field=np.zeros((widest, terms.width)),
        context=np.zeros((widest, terms.width)),
        rows=np.ones((2, terms.width)),
        scratch=aligned_zeros(scratch_size(terms)),
    )
    chains = np.flatnonzero(terms.kind == FINITE)
    states = (completion.state[chains] + terms.state_start[chains, None])[:, terms.scored > 0]
    point.state_count[:] = np.bincount(states.ravel(), minlength=len(point.state_count))
    relink(point)
    return point


def relink(point: Point) -> None:
    """Rebuild the lists of neighbours after `point.on` was changed from Python."""
    layout = point.terms.layout
    pairs = np.flatnonzero(point.on)
    nodes = np.concatenate([layout.second[pairs], layout.first[pairs]])
    order = np.argsort(nodes, kind="stable")
    point.degree[:] = np.bincount(nodes, minlength=layout.nodes)
    places = np.arange(len(nodes)) - pointers(point.degree)[nodes[order]]
    point.neighbours[nodes[order], places] = np.tile(pairs, 2)[order]


def evaluate(point: Point) -> Floats:
    """Every node's term."""
    values = np.empty(point.terms.layout.nodes)
    evaluate_all(point, values, NO_ROWS, np.empty((0, 0, 0)))
    return values


def core_gradients(point: Point) -> Floats:
    """Evaluate every term, and return its gradient in its node's core; NaN where it is impossible."""
    layout, possible = point.terms.layout, np.isfinite(evaluate(point))
    owner = np.repeat(np.arange(layout.nodes), layout.core_size)
    return np.where(possible[owner], point.core_gradient[point.side[owner], np.arange(len(owner))], np.nan)


def row_terms(point: Point, directions: int) -> Floats:
    """Every term split over its rows, (node, direction, width); -inf throughout where it is impossible."""
    values = np.empty(point.terms.layout.nodes)
    rows = np.empty((len(values), directions, point.terms.width))
    evaluate_all(point, values, directions, rows)
    rows[~np.isfinite(values)] = -np.inf
    return rows


def residuals(point: Point) -> Floats:
    """(statistic, width)"""
    node = point.terms.layout.statistic_node
    return point.residual[point.side[node], np.arange(len(node))]


def violations(point: Point) -> Floats:
    """How far each statistic's field can fall below its floor; negative where it cannot."""
    layout = point.terms.layout
    shortfall = np.full(layout.statistic_start[-1], -np.inf)
    for node in np.flatnonzero(np.isfinite(point.terms.floor)).tolist():
        shortfall[layout.statistics_of(node)] = [
            -margin(point, node, i) for i in range(layout.statistic_count[node])
        ]
    return shortfall
