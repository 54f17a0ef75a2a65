import io

import matplotlib.pyplot as plt
import numpy as np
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
