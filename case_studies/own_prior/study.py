"""An edge prior of one's own: series belong to known modules, and the data say how much that matters."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import cestgm_bayes as cg
from case_studies.common import SEED, Tables, canvas, save, seeded_fit

MODULES, MEMBERS, ROWS = "abcde", 4, 400
WITHIN, BETWEEN = 0.7, 0.01  # the chance of an edge
NAMES = [f"{module}{member}" for module in MODULES for member in range(MEMBERS)]
PAIRS = list(combinations(NAMES, 2))  # the order of the dimension "pair"
SAME_MODULE = np.array([a[0] == b[0] for a, b in PAIRS])


def modular_process(rng: np.random.Generator) -> cg.Process:
    phi = {(name, name, 1): 0.2 for name in NAMES}
    for (a, b), same in zip(PAIRS, SAME_MODULE, strict=True):
        if rng.random() < (WITHIN if same else BETWEEN):
            phi[a, b, int(rng.integers(2))] = rng.choice([-1, 1]) * rng.uniform(0.08, 0.16)
    return cg.Process(dict.fromkeys(NAMES, "gaussian"), dict.fromkeys(NAMES, (0.0, 1.0)), phi)


def module_prior() -> Any:
    within, between = pm.Beta("within", 1, 3), pm.Beta("between", 1, 3)
    return pm.math.where(SAME_MODULE, within, between)


def run(folder: Path, **sampling: Any) -> Tables:
    rng = np.random.default_rng(SEED)
    process = modular_process(rng)
    model = cg.Model(process.simulate(ROWS, rng), families="gaussian")
    with model.to_pymc(inclusion=module_prior):
        idata = pm.sample(
            step=model.step(),  # PyMC gives `within` and `between` to NUTS
            random_seed=SEED,
            progressbar=False,
            compute_convergence_checks=False,
            **{"chains": 4, "cores": 1} | sampling,
        )
    fits = {"default prior": seeded_fit(model, **sampling), "module prior": model.wrap(idata)}

    graph, figure, rows = process.graph(), canvas(10, 4.6), {}
    truth = np.array([graph.has_edge(*pair) for pair in PAIRS])
    places = np.triu_indices(len(NAMES), 1)
    for ax, (name, fit) in zip(figure.subplots(1, 2), fits.items(), strict=True):
        fit.plot_probabilities(ax).set_title(name)
        ax.plot(places[1][truth], places[0][truth], "o", color="red", markersize=3)
        probability = fit.edge_probabilities().to_numpy()[places]
        rows[name] = {
            "true edges": truth.sum(),
            "found": (probability[truth] > 0.5).sum(),
            "false": (probability[~truth] > 0.5).sum(),
            "expected false": (1 - probability[probability > 0.5]).sum(),
            "squared error": ((probability - truth) ** 2).sum(),
            "converged": fit.diagnostics().converged,
        }
    save(figure, folder / "probabilities.png")
    rates = {
        name: [truth[chosen].mean(), *np.quantile(idata.posterior[name], [0.5, 0.05, 0.95])]
        for name, chosen in (("within", SAME_MODULE), ("between", ~SAME_MODULE))
    }
    return {
        "recovery": pd.DataFrame.from_dict(rows, "index"),
        "rates": pd.DataFrame.from_dict(rates, "index", columns=["true share", "median", "lower", "upper"]),
    }
