"""Names beside the nodes of a network, each on the side where it hides least."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from cestgm_bayes.arrays import Floats, Ints
from cestgm_bayes.plots.style import INK, label

LETTER_WIDTH = 0.58  # of the font size
SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
UNIT_SIDES = SIDES / np.hypot(*SIDES.T)[:, None]
ALONG_EDGE = np.linspace(0.02, 1, 50)
CROSSING_COST = 3.0  # square points, for each point of a node's own edges under its label


def text_sizes(names: Sequence[str], font: float) -> Floats:
    """Rough (width, height) in points."""
    return font * np.array([(LETTER_WIDTH * len(label(name)), 1.1) for name in names])


def write_names(
    ax: Axes, names: Sequence[str], points: Floats, ends: Ints, scale: float, radius: float, font: float
) -> None:
    """`scale` is in points per unit of the data; the nodes' `radius` and the `font` are in points."""
    places, gap = (points - points.mean(axis=0)) * scale, radius * 1.2 + 2
    centres, halves = places, np.full(places.shape, radius)  # boxes to keep clear: nodes, then labels too
    for node, half in enumerate(text_sizes(names, font) / 2):
        options = places[node] + gap * UNIT_SIDES + SIDES * half
        overlap = np.maximum(halves + half - np.abs(options[:, None] - centres), 0).prod(axis=2).sum(axis=1)
        neighbours = places[ends[(ends == node).any(axis=1)].sum(axis=1) - node] - places[node]
        spokes = (places[node] + ALONG_EDGE[:, None, None] * neighbours).reshape(-1, 2)
        overlap += (np.abs(options[:, None] - spokes) < half + 1).all(axis=2).sum(axis=1) * CROSSING_COST
        outwards = UNIT_SIDES @ places[node] / (np.hypot(*places[node]) + 1e-9)
        best = np.argmin(overlap - outwards)
        centres, halves = np.vstack([centres, options[best]]), np.vstack([halves, half])
        ax.annotate(
            label(names[node]),
            tuple(points[node]),
            tuple(gap * UNIT_SIDES[best]),
            textcoords="offset points",
            ha=("center", "left", "right")[SIDES[best, 0]],
            va=("center", "bottom", "top")[SIDES[best, 1]],
            fontsize=font,
            color=INK,
            path_effects=[withStroke(linewidth=2, foreground="white")] if font < 8 else None,
        )
