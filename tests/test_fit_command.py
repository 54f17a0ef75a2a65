import re
import shlex

import pandas as pd
import pytest

import heston_vae as hv
from heston_vae import cli


def run(*arguments):
    cli.main(["fit", *map(str, arguments)])


def test_each_underlying_and_date_gets_its_files_and_a_bad_file_stops_nothing(tmp_path, capsys):
    chain = hv.example_chain(12)
    later = chain.assign(date=chain["date"] + pd.Timedelta(days=1))
    parts = [chain.assign(ticker="SPX"), later.assign(ticker="SPX"), chain.assign(ticker="NDX")]
    pd.concat(parts).to_csv(tmp_path / "all.csv", index=False)
    (tmp_path / "bad.csv").write_text("no,quotes\n1,2\n")
    out = tmp_path / "résultats 1"
    with pytest.raises(SystemExit, match=r"1 failed.*bad\.csv"):
        run(tmp_path / "bad.csv", tmp_path / "all.csv", "--out", out, "--events", "2026-04-29")
    stems = "NDX_2026-03-02", "SPX_2026-03-02", "SPX_2026-03-03"
    suffixes = ".fit.csv", ".fit.npz", ".html"
    assert sorted(path.name for path in out.iterdir()) == [a + b for a in stems for b in suffixes]
    assert str(out) in capsys.readouterr().out

    fit = hv.load_fit(out / "SPX_2026-03-03.fit.npz")
    alone = fit.model.fit(hv.read_quotes(parts[1]), events=["2026-04-29"]).refine()
    assert fit.price(5000, "2026-06-19") == alone.price(5000, "2026-06-19")
    assert f"{fit.surface.vix():.2f}" in (out / "SPX_2026-03-03.html").read_text("utf-8")


def test_a_question_is_answered_in_the_shells_words_and_no_input_is_overwritten(tmp_path, capsys):
    file = tmp_path / "vols.fit.csv"
    file.write_text(text := "tenor,10,25,50,75\n1M,18,19,20,22\n1Y,19,20,21,23\n")
    options = ["--out", tmp_path, "--rate", "30=0.04", "--rate", "365=0.03", "--spot", "100"]
    for answer in ("strike=delta", "delta=call"):
        with pytest.raises(SystemExit):
            run(file, *options)
        assert f"--units {shlex.quote(answer)}" in capsys.readouterr().err
        options += ["--units", answer]
    run(file, *options)
    assert file.read_text() == text
    assert hv.load_fit(tmp_path / "vols_2.fit.npz").quotes.carry()["rate"][365] == pytest.approx(
        0.03
    )


def test_a_page_stands_alone_and_keeps_text_as_text(market, tmp_path):
    quotes = hv.Quotes({"days": [30], "log_moneyness": [0.0], "vol": [0.2]})
    quotes.underlying = quotes.report = text = "<script>alert(1)</script>{{ 7 * 191 }}"
    hv.export_page(market.fit(quotes), tmp_path / "page.html", source=text)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page and page.count("&lt;script&gt;alert(1)&lt;/script&gt;{{ 7") == 4
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_other_files_and_hours_have_other_names(tmp_path):
    for name in ("BRK.A.csv", "BRK.B.csv.gz"):
        hv.example_chain(8).to_csv(tmp_path / name)
    run(tmp_path / "BRK.A.csv", "--out", tmp_path)
    run(tmp_path / "BRK.B.csv.gz", "--out", tmp_path, "--date", "2026-03-02 11:00")
    pages = {path.stem for path in tmp_path.glob("*.html")}
    assert pages == {"BRK-A_2026-03-02", "BRK-B_2026-03-02_1100"}
    with pytest.raises(SystemExit, match="underlying takes one"):
        run(tmp_path / "BRK.A.csv", "--underlying", "A", "--underlying", "B")
