import warnings

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from heston_vae.core.target import as_targets
from heston_vae.latent.outliers import bad_cells
from heston_vae.recipes import synthetic_quotes

GRID = hv.Grid([30, 91, 365], np.linspace(-0.2, 0.2, 5))
DATES = pd.bdate_range("2024-01-02", periods=60)


def history(vols):
    tables = (hv.Surface(GRID, one).to_frame() for one in vols)
    return [hv.Quotes(table, date) for table, date in zip(tables, DATES, strict=True)]


@pytest.fixture
def vols():
    return hv.fourier_surface(hv.Box((0.02, 0.1), 2.0, 0.05, 0.5, -0.6).sample(60), GRID).vols


@pytest.mark.parametrize("column", range(5))
@pytest.mark.parametrize("wrong", [3.0, 0.02])
def test_a_bad_cell_is_found_at_any_strike_and_nothing_else_is(vols, column, wrong):
    vols[7, 1, column] = wrong
    with pytest.warns(UserWarning, match=f"{wrong} at 91 days"):
        bad = bad_cells(as_targets(hv.Surface(GRID, vols))[0], [""] * 60)
    assert np.argwhere(bad).tolist() == [[7, 5 + column]]


@pytest.mark.parametrize("place", [np.s_[20, 1, 1:3], np.s_[20], np.s_[:54:6, 1, 3]])
def test_pairs_whole_days_and_many_bad_cells_are_found(vols, place):
    wrong = np.zeros(vols.shape, bool)
    wrong[place] = True
    with pytest.warns(UserWarning, match="leaves out"):
        bad = bad_cells(as_targets(hv.Surface(GRID, vols * (1 + 9 * wrong)))[0], [""] * 60)
    assert np.reshape(bad, vols.shape)[wrong].all() and np.sum(bad) <= wrong.sum() + 1


def test_clean_data_loses_nothing(lattice_surfaces, shared):
    real = hv.read_history(shared / "series" / "spx_surfaces_2006_2009.csv")
    wide = [as_targets(synthetic_quotes(seed))[0][0] for seed in range(200)]
    for targets in (wide, as_targets(lattice_surfaces)[0], [as_targets(day)[0][0] for day in real]):
        with warnings.catch_warnings(action="error"):
            assert not any(points.any() for points in bad_cells(targets, [""] * len(targets)))


@pytest.mark.parametrize("architecture", ["arbitrage-free", "article"])
def test_one_bad_cell_does_not_ruin_a_training(vols, architecture, training_seed):
    usual, vols[5, 0, 0] = vols[:, 1, 2].std(), 3.0
    vols[30] *= 10
    data = hv.Surface(GRID, vols) if architecture == "article" else history(vols)
    with pytest.warns(
        UserWarning, match="3.0 at 30 days and log-moneyness -0.2 in .*(5|2024-01-09)"
    ):
        model = hv.train(data, training_seed, architecture=architecture, latent_dims=2, steps=500)
    assert np.nanstd(model.sample(500).at(91, 0.0)) == pytest.approx(usual, rel=0.4)


def test_a_historys_error_comes_from_its_last_days_alone(vols):
    def error(changed):
        edited = vols.copy()
        edited[changed] *= 1 + 0.03 * np.array([1, -1, 1, -1, 1])
        return hv.train(history(edited)[::-1], latent_dims=2, steps=300).error

    clean, picking, testing = error(slice(0)), error(slice(48, 54)), error(slice(54, 60))
    assert testing > 0.02 and max(clean, picking) < 0.01
