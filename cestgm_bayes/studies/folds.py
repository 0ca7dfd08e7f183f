"""Blocks of consecutive rows to hold out, the same for every candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cestgm_bayes.arguments import whole_number
from cestgm_bayes.arrays import Ints
from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.errors import InputError
from cestgm_bayes.studies.parts import nearest, usable_rows
from cestgm_bayes.studies.source import table_rows

SHORT = 4  # in block widths: a segment up to this long is never cut


def _scored_table_rows(dataset: Dataset) -> Ints:
    return table_rows(dataset)[dataset.scored & ~np.isnan(dataset.values).all(axis=0)]


@dataclass(frozen=True)
class Folds:
    rows: Ints  # the table's rows that every candidate scores, in the order of time
    fold: Ints
    batch: Ints  # runs of rows whose scores count as independent of each other

    @classmethod
    def of(cls, datasets: Sequence[Dataset], count: int) -> "Folds":
        """Each subject is cut into `count` blocks, so that its own level can be learned from the others."""
        count = whole_number(count, "folds", 2)
        widest = max(datasets, key=lambda dataset: dataset.lags)
        common = reduce(np.intersect1d, map(_scored_table_rows, datasets))
        rows = np.flatnonzero(np.isin(table_rows(widest), common))
        subject, segment = widest.row_subject[rows], widest.row_segment[rows]
        sizes = np.bincount(subject)[subject]
        place = (np.arange(len(rows)) - np.searchsorted(subject, subject) + 0.5) / sizes
        lengths = np.bincount(segment)[segment]
        whole = (lengths <= np.maximum(sizes / count, SHORT * (2 * widest.lags + 1))) & (
            lengths < len(rows) / 2
        )
        place = np.where(whole, np.bincount(segment, place)[segment] / lengths, place)
        fold = np.unique(((place * count).astype(np.int64) + subject) % count, return_inverse=True)[1]
        if len(rows) < count * (2 * widest.lags + 2) or fold.max() == 0:
            raise InputError(
                f"{len(rows):,} rows are too few for {count} folds at lags={widest.lags}. "
                "Use fewer folds or lags."
            )
        batch = (np.arange(len(rows)) / np.sqrt(len(rows))).astype(np.int64)
        return cls(table_rows(widest)[rows], fold, batch)

    def splits(self, dataset: Dataset) -> list[tuple[Ints, Ints]]:
        """For each fold, the dataset's rows to fit and to score. No fitted term involves a held-out value."""
        rows = table_rows(dataset)
        order = np.argsort(rows)
        places = order[np.searchsorted(rows[order], self.rows)]
        fold = np.full(len(rows), -1)
        fold[places] = self.fold
        fold = fold[nearest(fold >= 0, dataset.row_segment)]
        return [(usable_rows(dataset, fold != k), places[self.fold == k]) for k in range(self.fold.max() + 1)]
