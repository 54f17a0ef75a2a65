"""The explorer without a browser. test_browser.py has what needs one."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import heston_vae as hv
from heston_vae.viz.explorer.scene import Pin
from heston_vae.viz.views import KINDS


@pytest.fixture(scope="module")
def refined(market):
    return market.fit(hv.read_quotes(hv.example_chain())).refine()


def test_the_controls(model, tmp_path):
    explorer = hv.explore(model, folder=tmp_path)
    chart = explorer.picture.chart
    assert [slider.description for slider in explorer.sliders] == model.labels
    explorer.pin()
    explorer.sliders[1].value = -2
    expected = 100 * model.decode([0, -2, 0, 0]).at(model.grid.days[:, None], chart.lines.x)
    np.testing.assert_allclose(chart.lines.y, expected, rtol=1e-6)
    one_pin = np.isfinite(chart.pinned.y).sum()
    explorer.pin()
    assert np.isfinite(chart.pinned.y).sum() == pytest.approx(2 * one_pin, abs=1)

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
    assert chart.pinned.visible and "Target: RMSE <b>0." in explorer.picture.text.value
    explorer.randomise()
    assert "Target: RMSE <b>0." not in explorer.picture.text.value
    explorer.heston_sliders["v0"].value = 0.2
    assert "NOT in range" in explorer.message.value and chart.limits[1] > np.nanmax(chart.target.y)

    explorer.z = [9, 0, 0, 0]
    explorer.reset()
    assert not explorer.z.any() and not (chart.pinned.visible or chart.target.visible)
    assert explorer.sliders[0].max == 3 and explorer.heston_sliders["v0"].value == 0.05
    assert explorer._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_the_sliders_morph_the_refined_surface(market, refined):
    explorer = hv.explore(market, start=refined)
    np.testing.assert_array_equal(explorer.surface.vols, refined.surface.vols)
    assert "100.0%</b> inside" in explorer.picture.text.value
    table = refined.quotes.table
    explorer.sliders[0].value += 0.01
    moved = explorer.surface.at(table["days"], table["log_moneyness"]) / refined.vols
    assert 1 < moved.mean() < 1.01 and moved.std() < 0.002 and hv.check_arbitrage(explorer.surface)
    assert explorer.picture.chart.limits[1] < 60


def test_what_the_browser_rounds_is_no_move(market, refined):
    explorer = hv.explore(market, start=refined)
    explorer.z = refined.z + 1
    explorer.reset()
    for echo in refined.z[0] + 1, refined.z[0]:
        explorer.sliders[0].set_state({"value": round(echo, 2)})
    np.testing.assert_array_equal(explorer.z, refined.z)


def test_a_pulled_point_is_met_and_a_pinned_one_stays(market, model, article, refined):
    for explorer in hv.explore(market, refined), hv.explore(model), hv.explore(article):
        scene, points = explorer.scene, explorer.picture.handles.points
        origin, pinned, pulled = Pin(scene.z, scene.surface), points[-2], points[-5]
        scene.hold_or_release(pinned)
        scene.pull(pulled, 1.06 * origin.surface.at(*pulled), origin, points)
        ratios = [scene.surface.at(*one) / origin.surface.at(*one) for one in (pulled, pinned)]
        np.testing.assert_allclose(ratios, [1.06, 1], atol=0.006)
        assert hv.check_arbitrage(scene.surface) or explorer.model is article


def test_every_view_of_any_start(market, article, model, refined, params, grid):
    one = market.fit(hv.Quotes({"days": [30], "log_moneyness": [0.0], "vol": [0.2]}))
    starts = [(market, None), (market, refined), (market, one), (article, [9, 0, 0, 0])]
    starts += [
        (model, model.fit(hv.fourier_surface(params, grid))),
        (article, article.fit(refined.quotes)),
    ]
    for own, start in starts:
        picture = hv.explore(own, start).picture
        picture.expiry.index = 1
        picture.across.value = "delta"
        picture.expiry.index = 0
        for kind in KINDS:
            picture.kind.value = kind
            low, high = picture.chart.scales["y"].min, picture.chart.scales["y"].max
            assert (
                np.nanmax(picture.chart.lines.y) < high and np.nanmean(picture.chart.lines.y) > low
            )


def test_a_doubtful_fit_says_so_and_another_models_is_refused(model, refined):
    assert "doubtful" in hv.explore(model, model.fit(refined.quotes)).doubt.value
    with pytest.raises(ValueError, match="another model"):
        hv.explore(model, refined)


def test_the_nearest_heston_on_the_market_model(market):
    explorer = hv.explore(market)
    explorer.fit_heston()
    kappa = float(explorer.picture.text.value.split("kappa ")[1].split(",")[0])
    assert 0.2 < kappa < 1.2


def test_a_file_its_questions_and_its_history(market):
    explorer, table = hv.explore(market), hv.example_history(3)
    both = pd.concat([table.assign(ticker="<b>SPX"), table.assign(ticker="NDX")])
    explorer.file.receive("../<i>days.csv", both.to_csv(index=False).encode())
    assert explorer.fit is None and "<i>" not in explorer.file.report.value
    assert "NDX" in explorer.file.fields["underlying"].options
    explorer.file.fields["underlying"].value = "NDX"
    explorer.file.read()
    explorer.day.value = 0
    assert str(explorer.fit.quotes.date) == explorer.day.description == "2026-02-26"
    np.testing.assert_array_equal(explorer.map.path.x, explorer.scene.history.z[:, 0].astype("f4"))


def test_the_gif_has_the_camera_on_the_screen(model, tmp_path):
    explorer = hv.explore(model, folder=tmp_path)
    explorer.picture.kind.value = "surface"
    explorer.pin()
    explorer.randomise()
    explorer.export_gif()
    explorer.picture.chart._turn["x"].min = 0.3
    explorer.export_gif()
    first, second = (np.array(Image.open(tmp_path / f"morph_{n}.gif")) for n in (1, 2))
    assert (first != second).mean() > 0.02


def test_files_follow_each_other_and_the_table_is_of_the_one_on_show(market, refined, tmp_path):
    explorer = hv.explore(market, folder=tmp_path)
    for table in hv.example_history(5), hv.example_history(2), hv.example_chain():
        explorer.file.receive("quotes.csv", table.to_csv(index=False).encode())
    explorer.sliders[0].value += 0.5
    explorer.save_csv()
    saved = pd.read_csv(tmp_path / "surface_1.csv")
    np.testing.assert_allclose(saved["strike"], refined.quotes.table["strike"])
    np.testing.assert_allclose(
        saved["fitted_vol"], explorer.surface.at(saved["days"], saved["log_moneyness"])
    )


def test_deltas_are_those_of_the_surface_on_show(market, refined):
    explorer = hv.explore(market, refined)
    explorer.picture.expiry.index, explorer.picture.across.value = 2, "delta"
    explorer.sliders[0].value += 0.5
    chart = explorer.picture.chart
    days, x, y = explorer.picture.expiry.value, chart.lines.x.ravel(), chart.lines.y.ravel()
    assert np.interp(75, x, y) / 100 == pytest.approx(explorer.surface.at_delta(days, 0.25), 1e-3)


def test_a_slider_lets_go_of_held_points(market, refined):
    explorer = hv.explore(market, refined)
    explorer.scene.hold_or_release(explorer.picture.handles.points[0])
    explorer.sliders[0].value += 1
    assert set(explorer.picture.handles.mark.colors) == {"white"}


def test_a_heston_target_is_fitted_alike_from_any_start(market, refined):
    plain, from_quotes = hv.explore(market), hv.explore(market, refined)
    plain.fit_heston(), from_quotes.fit_heston()
    np.testing.assert_allclose(from_quotes.surface.vols, plain.surface.vols)
    from_quotes.reset()
    np.testing.assert_array_equal(from_quotes.surface.vols, refined.surface.vols)


def test_a_doubtful_day_says_so_while_it_is_on_show(market):
    table = hv.example_history(2)
    table.loc[table.index[len(table) // 2 :: 2], ["bid_vol", "ask_vol"]] *= 1.5
    explorer = hv.explore(market, market.fit(hv.read_history(table)))
    explorer.randomise()
    assert "doubtful" in explorer.days_doubt.value
    explorer.day.value = 0
    assert not explorer.days_doubt.value
