"""A fit as one NetCDF file of plain arrays and JSON. Loading it runs no code."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.data.storage import Variables, from_xarray, to_variables
from cestgm_bayes.errors import InputError
from cestgm_bayes.files import written_whole
from cestgm_bayes.inference.posterior import Posterior

FORMAT, FORMAT_VERSION = "cestgm_bayes fit", 1


def _write_group(group: Any, variables: Variables) -> None:
    """NetCDF has no booleans; they are marked as xarray marks them."""
    group.dimensions = {
        name: size
        for names, array in variables.values()
        for name, size in zip(names, array.shape, strict=True)
    }
    for name, (dimensions, array) in variables.items():
        truth = array.dtype == bool
        variable = group.create_variable(name, dimensions, np.int8 if truth else array.dtype)
        if array.size:
            variable[...] = array
        if truth:
            variable.attrs["dtype"] = "bool"


def write_fit(
    path: str | PathLike[str], dataset: Dataset, posterior: Posterior, settings: dict[str, Any]
) -> None:
    """Not through xarray, whose writer imports Dask if it is installed: that takes longer than the rest."""
    import h5netcdf

    arrays = {field.name: getattr(posterior, field.name) for field in fields(posterior)}
    draws = {name: (tuple(f"{name}_{k}" for k in range(array.ndim)), array) for name, array in arrays.items()}
    with written_whole(path) as temporary, h5netcdf.File(temporary, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        _write_group(
            file, {"settings": (("run_byte",), np.frombuffer(json.dumps(settings).encode(), np.uint8))}
        )
        _write_group(file.create_group("data"), to_variables(dataset))
        _write_group(file.create_group("draws"), draws)


def read_fit(path: str | PathLike[str]) -> tuple[Dataset, Posterior, dict[str, Any]]:
    """Everything is read and the file is closed, so that it can be overwritten."""
    import xarray as xr

    file, shown = Path(path).expanduser(), repr(str(path))
    if not file.is_file():
        raise InputError(f"There is no file {shown}. Give the path that fit.save() was given.")
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
            if tree.attrs.get("format") != FORMAT:
                raise InputError(
                    f"{shown} is not a saved fit. Give a file written by fit.save() or cestgm fit."
                )
            if (version := tree.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{shown} has format {version}, newer than this release reads. Upgrade cestgm_bayes."
                )
            posterior = Posterior(
                **{field.name: tree["draws"][field.name].to_numpy() for field in fields(Posterior)}
            )
            return (
                from_xarray(tree["data"].to_dataset()),
                posterior,
                json.loads(tree["settings"].to_numpy().tobytes()),
            )
    except InputError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{shown} is damaged, or is not a saved fit ({error}). Save the fit again."
        ) from error
