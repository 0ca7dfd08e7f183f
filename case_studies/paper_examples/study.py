"""Simulate the CEStGM paper's examples, and recover their graphs and coefficients."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cestgm_bayes as cg
from case_studies.common import SEED, Tables, canvas, save, seeded_fit

MODELS = Path(__file__).parents[2] / "models"
ROWS = 2000


def examples() -> dict[str, cg.Process]:
    """The examples of one series stand side by side in one process, whose graph is empty."""
    processes = {path.stem: cg.Process.from_toml(path) for path in sorted(MODELS.glob("*.toml"))}
    single = {name: process for name, process in processes.items() if len(process.names) == 1}
    chains = cg.Process(
        {name: process.families["x"] for name, process in single.items()},
        {name: process.theta["x"] for name, process in single.items()},
        {(name, name, 1): process.phi["x", "x", 1] for name, process in single.items()},
    )
    return {"single series": chains} | {name: p for name, p in processes.items() if name not in single}


def beside_truth(fit: cg.Fit, process: cg.Process) -> pd.DataFrame:
    """The own-lag and edge coefficients, with their true values."""

    def place(series: str, statistic: str) -> int:
        return process.slices[series].start + process.families[series].statistic_names.index(statistic)

    table, coupling = fit.coefficients().query("kind != 'theta'"), process.coupling()
    return table.assign(
        truth=[
            coupling[
                row.lag, place(row.source, row.source_statistic), place(row.target, row.target_statistic)
            ]
            for row in table.itertuples()
        ]
    )


def recovery(fit: cg.Fit, process: cg.Process, coefficients: pd.DataFrame) -> dict[str, Any]:
    edges, graph, real = fit.edges(), process.graph(), coefficients.query("truth != 0")
    true = np.array([graph.has_edge(*pair) for pair in zip(edges["source"], edges["target"], strict=True)])
    return {
        "edges": true.sum(),
        "lowest of the edges": edges["probability"][true].min(),
        "highest of the others": edges["probability"][~true].max(),
        "coefficients": len(real),
        "covered": real["truth"].between(real["lower"], real["upper"]).sum(),
        "converged": fit.diagnostics().converged,
    }


def run(folder: Path, **sampling: Any) -> Tables:
    figure, rows = canvas(10, 5.2), {}
    for ax, (name, process) in zip(figure.subplots(2, 4).flat, examples().items(), strict=True):
        model = cg.Model(process.simulate(ROWS, SEED), families=process.families, lags=process.lags)
        fit = seeded_fit(model, **sampling)
        table = beside_truth(fit, process)
        rows[name] = recovery(fit, process, table)
        ax.axline((0, 0), slope=1, color="0.7", linewidth=0.8)
        ax.vlines(table["truth"], table["lower"], table["upper"], linewidth=1)
        ax.plot(table["truth"], table["mean"], "o", markersize=3)
        ax.set_title(name, size=9)
    figure.supxlabel("True coefficient", size=10)
    figure.supylabel("Posterior mean and 90% interval", size=10)
    save(figure, folder / "coefficients.png")
    return {"recovery": pd.DataFrame.from_dict(rows, "index")}
