"""From a table and the user's options to a `Dataset`."""

from dataclasses import replace
from typing import Any

import numpy as np

from cestgm_bayes.data.columns import as_numbers, encode
from cestgm_bayes.data.dataset import Dataset, Recipe
from cestgm_bayes.data.grid import lay_out, order_rows
from cestgm_bayes.data.messages import Notes
from cestgm_bayes.data.table import as_table
from cestgm_bayes.data.text import parse_table
from cestgm_bayes.families import Count, family_from


def build_dataset(
    frame: Any,
    *,
    series: Any = None,
    families: Any = None,
    lags: int = 1,
    time: Any = None,
    subject: Any = None,
    segment: Any = None,
    covariates: Any = None,
    exposure: Any = None,
    ends: str = "auto",
) -> Dataset:
    notes = Notes()
    keys = {k: v for k, v in {"subject": subject, "segment": segment, "time": time}.items() if v is not None}
    frame = parse_table(as_table(frame).frame)
    names = [str(n) for n in series] if series else [n for n in frame if n not in keys.values()]
    stated = families if isinstance(families, dict) else dict.fromkeys(names, families) if families else {}
    timeline = order_rows(frame, keys, lags)
    numbers = as_numbers(frame[names])
    coded = [
        encode(frame[n], x, family_from(stated[n]) if n in stated else None)
        for n, x in zip(names, numbers, strict=True)
    ]
    values = np.array([x for x, _ in coded])
    grid = lay_out(timeline, ~np.isnan(values).all(axis=0)[timeline.rows], lags, ends, notes)
    rows = grid.labels["row"].to_numpy()
    return Dataset(
        names=tuple(names),
        families=tuple(replace(f, transform="log") if f == Count() else f for _, f in coded),
        inferred=tuple(n not in stated for n in names),
        lags=lags,
        values=np.ascontiguousarray(np.where(rows >= 0, values[:, rows], np.nan)),
        designs=(np.empty((0, len(rows))),),
        recipes=(Recipe(),),
        design_of=np.zeros(len(names), np.int64),
        trials={},
        notes=tuple(notes.every),
        **vars(grid),
    )
