"""The missing cells, with their uncertainty."""

import numpy as np
import pandas as pd

from cestgm_bayes.errors import InputError
from cestgm_bayes.families import Categorical, Levelled
from cestgm_bayes.inference.posterior import missing_cells
from cestgm_bayes.results.coefficients import tails
from cestgm_bayes.results.draws import Draws


def imputed_table(draws: Draws, level: float) -> pd.DataFrame:
    dataset, cells, bounds = draws.dataset, draws.posterior.imputed, tails(level)
    nodes, rows = missing_cells(dataset.values, dataset.padding)
    if len(rows) and not cells.size:
        raise InputError(
            "This run did not draw the missing cells: it held them at one completion. Use model.fit()."
        )
    parts = []
    for node in np.unique(nodes):
        family, values = dataset.families[node], cells[:, nodes == node]
        part = {"series": dataset.names[node], "mean": np.nan, "sd": np.nan}
        lower, median, upper = (
            family.decode(row)
            for row in np.quantile(values, [bounds[0], 0.5, bounds[1]], axis=0, method="inverted_cdf")
        )
        part |= {"value": median} | (
            {} if isinstance(family, Categorical) else {"lower": lower, "upper": upper}
        )
        if isinstance(family, Levelled):
            shares = (values[..., None] == np.arange(len(family.labels))).mean(axis=0)
            part |= {"value": family.decode(shares.argmax(axis=1)), "probability": shares.max(axis=1)}
        numbers = family.decode(values.ravel()).reshape(values.shape)
        if numbers.dtype.kind in "biuf" and not isinstance(family, Categorical):
            part |= {"mean": numbers.mean(axis=0), "sd": numbers.std(axis=0)}
        parts.append(pd.DataFrame(part))
    columns = ["series", "value", "mean", "sd", "lower", "upper", "probability"]
    table = (
        pd.concat(parts, ignore_index=True).reindex(columns=columns)
        if parts
        else pd.DataFrame(columns=columns)
    )
    labels = dataset.labels.iloc[rows].reset_index(drop=True)
    return labels.join(table, lsuffix="_key")
