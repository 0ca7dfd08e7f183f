"""A fit as one NetCDF file of plain arrays and JSON. Loading it runs no code."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cestgm_bayes.data.dataset import Dataset
from cestgm_bayes.data.storage import from_xarray, to_xarray
from cestgm_bayes.errors import InputError
from cestgm_bayes.files import written_whole
from cestgm_bayes.inference.posterior import Posterior

if TYPE_CHECKING:
    import xarray as xr

FORMAT, FORMAT_VERSION = "cestgm_bayes fit", 1


def _draws_group(posterior: Posterior) -> "xr.Dataset":
    import xarray as xr

    arrays = {field.name: getattr(posterior, field.name) for field in fields(posterior)}
    return xr.Dataset(
        {name: ([f"{name}_{axis}" for axis in range(array.ndim)], array) for name, array in arrays.items()}
    )


def write_fit(
    path: str | PathLike[str], dataset: Dataset, posterior: Posterior, settings: dict[str, Any]
) -> None:
    import xarray as xr

    stored = xr.Dataset({"settings": ("run_byte", np.frombuffer(json.dumps(settings).encode(), np.uint8))})
    stored.attrs = {"format": FORMAT, "format_version": FORMAT_VERSION}
    tree = xr.DataTree.from_dict({"/": stored, "data": to_xarray(dataset), "draws": _draws_group(posterior)})
    with written_whole(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf")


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
