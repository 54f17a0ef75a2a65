import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

import heston_vae as hv
from heston_vae.viz.views import KINDS, View


def test_the_articles_walk_as_a_gif(model, tmp_path):
    path = hv.export_gif(
        model,
        hv.random_walk(4),
        tmp_path / "walk.gif",
        quantity="total_variance",
        frame_seconds=0.05,
    )
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_size < 5e6
    with Image.open(path) as gif:
        assert (gif.n_frames, gif.info["loop"]) == (500, 0)
        assert {frame.info["duration"] for frame in ImageSequence.Iterator(gif)} == {50}


@pytest.mark.parametrize("view", KINDS)
def test_every_view_moves_for_any_model(view, article, market, tmp_path):
    for model in (article, market):
        codes = np.outer([-1, 1], np.ones(model.latent_dims))
        with Image.open(
            hv.export_gif(model, codes, tmp_path / "a.gif", view=view, captions=["$x_", ""])
        ) as gif:
            first, second = (
                np.array(frame.convert("RGB"))[40:] for frame in ImageSequence.Iterator(gif)
            )
        assert (first != second).any(axis=2).sum() > 200 and (first[0, 0] == 255).all()


@pytest.mark.parametrize("bad", [{"view": "cube"}, {"frame_seconds": 0.033}, {"captions": []}])
def test_bad_gif_settings_are_named(model, tmp_path, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hv.export_gif(model, np.zeros((2, 4)), tmp_path / "a.gif", **bad)


def test_the_density_view_is_the_surfaces_density(model):
    surface = model.sample(1)[0]
    curves = View("density").curves(surface)
    np.testing.assert_allclose(curves.y, surface.density(curves.days[:, None], curves.x), atol=0.05)


def test_a_fit_to_a_surface_can_be_plotted(model, params, grid):
    figure = hv.plot_fit(model.fit(hv.fourier_surface(params, grid)), panels=4)
    assert [ax.get_title() for ax in figure.axes] == ["6 days", "78 days", "234 days", "364 days"]
    plt.close(figure)


def test_the_explorers_controls(model, tmp_path):
    explorer = hv.explore(model, folder=tmp_path)
    assert [slider.description for slider in explorer.sliders] == model.labels
    explorer.pin()
    explorer.sliders[1].value = -2
    for mark, z in [(explorer.plot.lines, [0, -2, 0, 0]), (explorer.plot.pinned, [0, 0, 0, 0])]:
        expected = 100 * model.decode(z).at(model.grid.days[:, None], mark.x)
        np.testing.assert_allclose(mark.y, expected, rtol=1e-6)
    assert np.diff(explorer.plot.lines.x).max() < 0.04

    for action in (explorer.save_csv, explorer.save_csv, explorer.export_gif):
        action()
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "morph_1.gif",
        "surface_1.csv",
        "surface_2.csv",
    ]
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "surface_1.csv")["vol"], explorer.surface.vols.ravel()
    )

    explorer.heston_sliders["sigma"].value = 0.4
    assert hv.calibrate(explorer.surface).params.sigma == pytest.approx(0.4, abs=0.005)
    explorer.heston_sliders["v0"].value = 0.2
    assert "NOT in range" in explorer.message.value
    explorer.reset()
    assert not explorer.z.any() and not explorer.plot.pinned.visible
    assert explorer._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_the_explorer_starts_from_a_fit_and_takes_any_model(market, article):
    fit = market.fit(hv.read_quotes(hv.example_chain()))
    np.testing.assert_allclose(hv.explore(market, start=fit).surface.vols, fit.surface.vols)
    explorer = hv.explore(article, start=[9, 0, 0, 0])
    assert explorer.z[0] == 9 and "Nearest Heston" in explorer.slow.value


def test_every_vol_is_drawn_and_in_view():
    surface = hv.Surface(hv.Grid([5], [-0.5, 0, 0.5]), [[1.5, 0.1, 0.9]])
    ax = hv.plot_surface(surface)
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], [150, 10, 90])
    assert ax.get_ylim()[0] < 10 and ax.get_ylim()[1] > 150
    with pytest.raises(ValueError, match="vols to draw"):
        hv.plot_surface(hv.Surface(surface.grid, surface.vols * np.nan))


def test_a_fit_is_plotted_beside_a_calibration_up_to_the_grids_edge(model, article, params, grid):
    target = hv.fourier_surface(params, grid)
    target.vols[-1, 10:20] = np.nan
    for fit in (model.fit(target), article.fit(target)):
        figure = hv.plot_fit(fit, {"Heston": hv.calibrate(target).vols}, panels=2)
        drawn = figure.axes[-1].lines[-1].get_ydata()
        np.testing.assert_allclose(drawn, 100 * target.vols[-1][target.mask[-1]], rtol=1e-6)
    other = model.decode(np.zeros(4))  # a surface is read at the fit's points, whatever its grid
    line = hv.plot_fit(fit, {"other": other}, panels=1).axes[0].lines[-1]
    np.testing.assert_allclose(line.get_ydata(), 100 * other.at(6, line.get_xdata()))
    with pytest.raises(ValueError, match="others"):
        hv.plot_fit(fit, {"short": np.ones(3)})


@pytest.mark.parametrize("label", ["$SPX vs $NDX", r"$\nonsense$", "_mine"])
def test_a_users_label_stays_text(label, model):
    surface = model.sample(1)[0]
    for figure in (
        hv.plot_map(model.grid, surface.vols, label).figure,
        hv.plot_fit(model.fit(surface), {label: surface.vols}, panels=1),
    ):
        with plt.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        assert f">{label}<" in svg.getvalue()
    plt.close("all")
