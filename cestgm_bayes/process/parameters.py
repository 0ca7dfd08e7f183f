"""Checks on a process's families and coefficients, which come out as read-only arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cestgm_bayes.arguments import is_whole
from cestgm_bayes.arrays import Floats
from cestgm_bayes.errors import InputError
from cestgm_bayes.families import Bernoulli, Binomial, Family, Levelled, family_from

MAX_LAG = 1000

type Key = tuple[str, str, int]


def finite_array(value: Any, what: str) -> Floats:
    """A read-only copy as floats."""
    try:
        array = np.array(value)
    except ValueError:
        raise InputError(f"{what} must be numbers in rows of equal length, not {value!r}.") from None
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(f"{what} must be finite numbers, not {value!r}.")
    array = array.astype(float, copy=False)
    array.flags.writeable = False
    return array


def read_series(
    families: Mapping[str, Any], theta: Mapping[str, Any]
) -> tuple[dict[str, Family], dict[str, Floats]]:
    if not isinstance(families, Mapping) or not families or not all(isinstance(n, str) for n in families):
        raise InputError("families must map each series' name to its family, such as {'x': 'gaussian'}.")
    if not isinstance(theta, Mapping):
        raise InputError("theta must map each series' name to its coefficients, such as {'x': (0, 1)}.")
    if odd := set(families) ^ set(theta):
        raise InputError(
            f"families and theta must name the same series; only one has {sorted(odd, key=str)}."
        )
    values = {name: np.atleast_1d(finite_array(theta[name], f"theta of {name!r}")) for name in families}
    return {name: _family(name, spec, values[name]) for name, spec in families.items()}, values


def _family(name: str, spec: Any, theta: Floats) -> Family:
    family = family_from(spec)
    if isinstance(family, Bernoulli):
        if len(family.labels) != 2:
            raise InputError(f"{name!r} has {len(family.labels)} levels. Use 'ordinal' or 'categorical'.")
    elif isinstance(family, Levelled) and family.levels is None:
        family = replace(family, levels=max(theta.size + 1, 2))
    elif isinstance(family, Binomial) and isinstance(family.trials, str):
        raise InputError(f"In a process the trials of {name!r} are one number, as in 'binomial(8)'.")
    expected = family.statistic_names + family.own_names
    if theta.shape != (len(expected),):
        raise InputError(
            f"theta of {name!r} ({family}) must list {len(expected)} value(s), for "
            f"{', '.join(expected)}; it is {theta.tolist()}."
        )
    return family


def read_blocks(phi: Mapping[Key, Any], families: Mapping[str, Family]) -> dict[Key, Floats]:
    if not isinstance(phi, Mapping):
        raise InputError("phi must map (source, target, lag) to coefficients, such as {('x', 'x', 1): 0.5}.")
    blocks: dict[Key, Floats] = {}
    for key, value in phi.items():
        source, target, lag = read_key(key, families)
        if lag == 0 and (target, source, 0) in blocks:
            raise InputError(f"phi has both {key} and {(target, source, 0)}, which are one block. Keep one.")
        rows, columns = families[source].statistic_names, families[target].statistic_names
        shape = (len(rows), len(columns))
        block = finite_array(value, f"phi{key}")
        if block.ndim < 2 and min(shape) == 1 and block.size == max(shape):
            block = block.reshape(shape)
        if block.shape != shape:
            raise InputError(
                f"phi{key} must be {shape[0]} × {shape[1]}, with rows for {', '.join(rows)} "
                f"and columns for {', '.join(columns)}; it is {block.tolist()}."
            )
        blocks[source, target, lag] = block
    return blocks


def read_key(key: Any, families: Mapping[str, Any]) -> Key:
    if not isinstance(key, tuple) or len(key) != 3 or not is_whole(key[2]):
        raise InputError(f"A key of phi is (source, target, lag) with a whole lag, not {key!r}.")
    source, target, lag = key
    for name in (source, target):
        if not isinstance(name, str) or name not in families:
            raise InputError(f"phi{key} names the unknown series {name!r}. Add it to families and theta.")
    if lag < 0:
        raise InputError(f"phi{key} has a negative lag. Give {(target, source, -lag)}, transposed.")
    if lag > MAX_LAG:
        raise InputError(f"phi{key} has a lag above the limit of {MAX_LAG}. Use a coarser time step.")
    if lag == 0 and source == target:
        raise InputError(f"phi{key} couples a value with itself. Such terms belong in theta.")
    return source, target, int(lag)
