"""What the case studies share."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import cestgm_bayes as cg

type Tables = dict[str, pd.DataFrame]
SEED = 1


def seeded_fit(model: cg.Model, **sampling: Any) -> cg.Fit:
    return model.fit(random_seed=SEED, progressbar=False, **sampling)


def verdicts(fits: dict[str, cg.Fit]) -> pd.DataFrame:
    """A row per fit: how many pairs have each verdict, and how the fit itself fared."""
    rows = {
        name: {
            verdict: fit.edges()["verdict"].eq(verdict).sum()
            for verdict in ("present", "undecided", "absent")
        }
        | {"converged": fit.diagnostics().converged, "flagged checks": fit.check().table["flagged"].sum()}
        for name, fit in fits.items()
    }
    return pd.DataFrame.from_dict(rows, "index")


def by_pair(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index(["source", "target"])


def bayes_factors(fits: dict[str, cg.Fit]) -> pd.DataFrame:
    """A row per pair and a column per fit."""
    return pd.DataFrame({name: by_pair(fit.edges())["bayes_factor"] for name, fit in fits.items()})


def canvas(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Any, path: Path) -> None:
    """With a palette, which keeps the file small."""
    figure.savefig(path, dpi=110)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)
