"""Lag selection, group differences and null runs on fresh draws: python benchmarks/choices.py [PART ...]"""

import sys
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve

import cestgm_bayes as cg
from cestgm_bayes.inference.problem import Problem
from cestgm_bayes.inference.scales import user_map
from cestgm_bayes.results.draws import Draws, Parameters
from cestgm_bayes.studies.lags import FOLDS
from cestgm_bayes.studies.validation import Scoring, cross_validate, ranking

KINDS = [("gaussian", 0.0, 1.0), ("bernoulli", 0.5, 0.5), (cg.Binomial(8), 4.0, 2**0.5)]  # mean, rough sd
OWN_LAG, EDGE_SIZES, EDGES_PER_SERIES = 0.2, (0.12, 0.25), 1.2  # sizes are on the standardised scale


def random_edges(series, lags, rng):
    """One coefficient an edge, at a lag from -lags to lags; no series has more than four."""
    edges, degree = {}, np.zeros(series)
    for a, b in rng.permutation(np.column_stack(np.triu_indices(series, 1))):
        if len(edges) < round(EDGES_PER_SERIES * series) and degree[[a, b]].max() < 4:
            lag = int(rng.integers(-lags, lags + 1))
            edges[(a, b, lag) if lag >= 0 else (b, a, -lag)] = rng.choice([-1, 1]) * rng.uniform(*EDGE_SIZES)
            degree[[a, b]] += 1
    return edges


def mixed_process(series, edges):
    """Gaussian, yes/no and binomial series in turn."""
    families, mean, sd = zip(*(KINDS[a % 3] for a in range(series)), strict=True)
    linear, phi = np.zeros(series), {}
    for (a, b, lag), size in (edges | {(a, a, 1): OWN_LAG for a in range(series)}).items():
        phi[f"x{a}", f"x{b}", lag] = value = size / (sd[a] * sd[b])
        linear[a] -= value * mean[b]
        linear[b] -= value * mean[a]
    theta = {f"x{a}": (linear[a], 1.1) if a % 3 == 0 else linear[a] for a in range(series)}
    return cg.Process(dict(zip(theta, families, strict=True)), theta, phi)


def mixed_model(series, rows, lags, seed):
    process = mixed_process(series, random_edges(series, lags, np.random.default_rng(seed)))
    return cg.Model(process.simulate(rows, seed), families=process.families, lags=lags)


def chosen(table):
    return int(table["lags"][table["chosen"]].item())


def lag_selection(draws=20):
    for lags, rows in ((1, 500), (2, 600)):
        picks = [chosen(mixed_model(21, rows, lags, 100 * lags + k).compare_lags()) for k in range(draws)]
        print(f"true order {lags}: times 0, 1, 2, 3 were chosen", np.bincount(picks, minlength=4))


def sampled_estimate(encoding, prior):
    """The posterior mean of a fold, in place of its pilot fit."""
    problem = Problem(encoding.dataset, prior)
    vars(problem)["encoding"] = encoding
    posterior = problem.sample(150, 100, 1, 0)[0]
    draws = Draws(encoding.dataset, posterior)
    pairs = np.flatnonzero(draws.times_on)
    matrix, offset = user_map(encoding, pairs)
    mean = np.r_[draws.own.mean(axis=0), draws.blocks(pairs).mean(axis=0)]
    return Parameters(pairs, spsolve(matrix, mean - offset), problem.plan.effects)


def pilot_against_sampler(draws=3):
    for lags, rows in ((1, 500), (2, 600)):
        for k in range(draws):
            model = mixed_model(12, rows, lags, 300 * lags + k)
            problems = [
                replace(model.problem, dataset=model._source().with_lags(order)) for order in range(4)
            ]
            for name, scoring in (("pilot", Scoring()), ("sampler", Scoring(estimate=sampled_estimate))):
                table = ranking(cross_validate(problems, FOLDS, scoring, None))
                print(
                    f"true order {lags}, {name:7}: chose {table['chosen'].argmax()}",
                    table["score"].round().values,
                )


def differences(first, second, families):
    table = cg.Model(
        pd.concat([first, second]).assign(g=np.repeat([0, 1], len(first))).reset_index(drop=True),
        families=families,
        segment="g",
    ).compare_groups("g")
    return {frozenset(pair): p for *pair, p in table[["source", "target", "probability"]].to_numpy()}


def persistent(rows, rng, volatile=False):
    """Twenty AR(1) series at 0.9, whose innovations are correlated in pairs."""
    noise = rng.standard_normal((rows + 100, 20))
    noise[:, 1::2] += 0.5 * noise[:, ::2]
    if volatile:
        noise *= np.exp(0.15 * lfilter([1], [1, -0.95], rng.standard_normal((rows + 100, 1)), axis=0))
    return pd.DataFrame(lfilter([1], [1, -0.9], noise, axis=0)[100:]).add_prefix("x")


def group_differences(draws=10, rows=500):
    called, found = {}, {}
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        edges = random_edges(21, 1, rng)
        process = mixed_process(21, edges)
        a, b = (process.simulate(rows, rng) for _ in range(2))
        nulls = {
            "mixed": (a, b, process.families),
            "mixed, 15% missing": (*(x.mask(rng.random(x.shape) < 0.15) for x in (a, b)), process.families),
            "AR(1) 0.9": (persistent(rows, rng), persistent(rows, rng) + 3, "gaussian"),
            "shared volatility": (persistent(rows, rng, True), persistent(rows, rng, True), "gaussian"),
        }
        for name, arguments in nulls.items():
            called.setdefault(name, []).extend(p > 0.5 for p in differences(*arguments).values())
        changes = {"removed": (0.3, 0.0), "sign reversed": (0.2, -0.2), "weakened": (0.4, 0.1)}
        keys = dict(zip(changes, edges, strict=False))
        sides = [mixed_process(21, edges | {keys[c]: changes[c][side] for c in changes}) for side in (0, 1)]
        for n in (rows, 2 * rows):
            result = differences(*(side.simulate(n, rng) for side in sides), process.families)
            for change, (i, j, _) in keys.items():
                found.setdefault((change, n), []).append(result.pop(frozenset((f"x{i}", f"x{j}"))) > 0.5)
            called.setdefault("unchanged pairs beside those", []).extend(p > 0.5 for p in result.values())
    for name, calls in called.items():
        print(f"{name}: {sum(calls)} of {len(calls)} pairs called different")
    for (change, n), calls in found.items():
        print(f"{change}, {n} rows a group: found in {sum(calls)} of {len(calls)}")


def null_runs():
    print("mixed:", mixed_model(21, 500, 1, 0).null_run(random_seed=0))
    rng, week = np.random.default_rng(0), np.arange(520)
    seasonal = rng.standard_normal((520, 20)) + 3 * np.exp(4 * np.cos(2 * np.pi * week / 52) - 4)[:, None]
    for covariates in ("season(52, 1)", "season(52, 6)"):
        print(f"{covariates}:", cg.Model(seasonal, covariates=covariates).null_run(1, random_seed=0))


def timings():
    for series, rows in ((21, 500), (60, 2000)):
        model = mixed_model(series, rows, 1, 0)
        calls = {
            "fit": (model.fit, (1000, 500, 4, 0, False), {}),
            "compare_lags": (model.compare_lags, (), {}),
            "compare_families": (model.compare_families, ({"x2": ["ordinal", "count"]},), {}),
            "compare_groups": (model.compare_groups, (np.arange(rows) < rows / 2,), {}),
            "sensitivity": (model.sensitivity, (), {"random_seed": 0}),
            "null_run": (model.null_run, (), {"random_seed": 0}),
            "windows": (model.windows, (rows // 4,), {"random_seed": 0}),
        }
        for name, (function, arguments, options) in calls.items():
            began = time.process_time()
            function(*arguments, **options)
            print(f"{series} x {rows} {name}: {time.process_time() - began:.2f} CPU-seconds", flush=True)


PARTS = {
    "lags": lag_selection,
    "pilot": pilot_against_sampler,
    "groups": group_differences,
    "null": null_runs,
    "time": timings,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in sys.argv[1:] or ["lags", "pilot", "groups", "null"]:
        began = time.process_time()
        PARTS[part]()
        print(f"-- {part}: {time.process_time() - began:.0f} CPU-seconds", flush=True)
