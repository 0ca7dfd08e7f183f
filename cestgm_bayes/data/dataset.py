"""Validated arrays on a regular grid of rows: all that inference sees of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cestgm_bayes.arrays import Bools, Floats, Ints
from cestgm_bayes.families import Family


@dataclass(frozen=True)
class Dataset:
    """Rows are sorted by subject, segment and time. No lag crosses a segment's edge.

    The `lags` rows at each end of a segment are conditioned on; the rows between are scored.
    Every segment has at least one scored row, and a subject's segments are adjacent.
    """

    names: tuple[str, ...]
    families: tuple[Family, ...]  # complete: levels, knots and transforms are filled in
    inferred: tuple[bool, ...]
    lags: int
    values: Floats  # (series, row); a level's position for families with levels; NaN where missing
    segments: Ints  # segment k is rows segments[k] : segments[k + 1]
    segment_subject: Ints  # zeros when there are no subjects
    subjects: tuple[str, ...]  # empty when there are none
    designs: tuple[Floats, ...]  # each (column, row): full rank, leads and lags included, no constant
    design_of: Ints  # (series,) position in `designs`; a design may have no columns
    trials: dict[int, Floats]  # series -> (row,), for binomials whose trials vary
    padding: Bools  # (row,) rows added beyond a segment's ends, with every cell missing
    labels: pd.DataFrame  # a line per row: "row" (position in the table, -1 if absent) and the key columns
    notes: tuple[str, ...]  # what was set aside, altered or looks suspect, in plain words

    @property
    def scored(self) -> Bools:
        lengths = np.diff(self.segments)
        place = np.arange(self.segments[-1]) - np.repeat(self.segments[:-1], lengths)
        return (place >= self.lags) & (place < np.repeat(lengths, lengths) - self.lags)

    @property
    def row_subject(self) -> Ints:
        return np.repeat(self.segment_subject, np.diff(self.segments))
