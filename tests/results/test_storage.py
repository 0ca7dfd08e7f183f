from dataclasses import fields
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cestgm_bayes as cg
from tests.results.truth import ODD_NAMES

FUTURE = pd.DataFrame({"tested": [5, 9]})
READINGS = {
    "edges": lambda fit: fit.edges(),
    "coefficients": lambda fit: fit.coefficients(covariates=True),
    "imputed": lambda fit: fit.imputed(),
    "diagnostics": lambda fit: fit.diagnostics().edges,
    "centrality": lambda fit: fit.centrality(),
    "checks": lambda fit: fit.check().table,
    "forecast": lambda fit: fit.forecast(2, FUTURE, "p/1", random_seed=1, paths=20),
}


@pytest.fixture(scope="module")
def loaded(panel, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "new" / "fit.nc"
    panel.save(path)
    return cg.load(path)


@pytest.mark.parametrize("part", ["dataset", "posterior"])
def test_every_field_comes_back(panel, loaded, part):
    assert list(loaded.names) == ODD_NAMES
    assert loaded.settings == panel.settings
    for field in fields(getattr(panel, part)):
        before, after = (getattr(getattr(fit, part), field.name) for fit in (panel, loaded))
        if isinstance(before, pd.DataFrame):
            pd.testing.assert_frame_equal(after, before)
        else:
            np.testing.assert_equal(after, before, err_msg=field.name)
            assert getattr(after, "dtype", None) == getattr(before, "dtype", None)


@pytest.mark.parametrize("name", READINGS)
def test_a_loaded_fit_gives_the_same_tables(panel, loaded, name):
    pd.testing.assert_frame_equal(READINGS[name](loaded), READINGS[name](panel))


def test_a_file_of_format_1_opens_whole(panel):
    """It holds a fit of the same table, and must never be written again."""
    path = Path(__file__).with_name("format1.nc")
    old, expected = cg.load(path), pd.read_csv(path.with_suffix(".csv"))
    np.testing.assert_allclose(old.dataset.values, panel.dataset.values)
    assert (old.names, old.dataset.families) == (panel.names, panel.dataset.families)
    pd.testing.assert_frame_equal(old.coefficients(covariates=True)[expected.columns], expected, rtol=1e-6)
    for reading in READINGS.values():
        assert list(reading(old).columns) == list(reading(panel).columns)


def test_a_loaded_file_can_be_replaced(fit, unsure, tmp_path):
    fit.save(tmp_path / "fit.nc")
    first = cg.load(tmp_path / "fit.nc")
    unsure.save(tmp_path / "fit.nc")
    assert cg.load(tmp_path / "fit.nc").names == unsure.names
    assert first.idata.identical(fit.idata)


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def cut_short(*_):
        raise OSError("No space left on device")

    (tmp_path / "fit.nc").write_bytes(b"old")
    monkeypatch.setattr(h5netcdf.Group, "create_group", cut_short)
    with pytest.raises(OSError, match="No space"):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def newer(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] += 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "There is no file"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a saved fit"),
        (lambda path: xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf"), "not a saved fit"),
        (newer, "Upgrade"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(unsure, tmp_path, spoil, message):
    unsure.save(tmp_path / "fit.nc")
    spoil(tmp_path / "fit.nc")
    with pytest.raises(cg.InputError, match=message):
        cg.load(tmp_path / "fit.nc")
