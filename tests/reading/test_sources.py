import gzip
import zipfile

import pandas as pd
import pytest
import xlwt

import heston_vae as hv
from heston_vae.reading import sources
from synthetic import DATE, answers, assert_true, chain, written

CHAIN = chain()
TEXT = CHAIN.to_csv(index=False)


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.zip", "csv.bz2", "csv.xz", "parquet", "xlsx", "xls"]
)
def test_each_format(suffix, tmp_path):
    path, table = tmp_path / f"chain.{suffix}", CHAIN.assign(expiry=pd.to_datetime(CHAIN["expiry"]))
    if suffix == "xls":
        sheet = (book := xlwt.Workbook()).add_sheet("quotes")
        for row, values in enumerate([CHAIN.columns, *CHAIN.to_numpy()]):
            for place, value in enumerate(values):
                sheet.write(row, place, value)
        book.save(path)
    else:
        {"parquet": table.to_parquet, "xlsx": table.to_excel}.get(suffix, table.to_csv)(path)
    assert_true(hv.read_quotes(path))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="cannot be read"):
        hv.read_quotes(path)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Prix d’exercice (€)"),
        ("cp1252", "Preço de exercício"),
        ("cp1252", "Ausübungspreis"),
        ("utf-16", "Страйк"),
        ("gbk", "行权价格"),
        ("utf-8-sig", "행사가"),
    ],
)
def test_each_encoding(encoding, name, tmp_path):
    path = written(tmp_path, TEXT.replace("strike", name), encoding=encoding)
    assert_true(hv.read_quotes(path, columns={"strike": name}))


def test_an_encoding_or_a_separator_can_be_named(tmp_path):
    path = written(tmp_path, TEXT.replace("strike", "Страйк").replace(",", "~"), encoding="koi8-r")
    options = {"columns": {"strike": "Страйк"}, "separator": "~"}
    with pytest.raises(ValueError, match="encoding="):
        hv.read_quotes(path, **options)
    assert_true(hv.read_quotes(path, **options, encoding="koi8-r"))
    assert_true(hv.read_quotes(written(tmp_path, CHAIN.to_string(index=False))))


@pytest.mark.parametrize("dated", ["column", "name"])
def test_a_folder_a_list_or_an_archive_of_daily_files(dated, tmp_path):
    folder = tmp_path / "days"
    folder.mkdir()
    (folder / "README.md").write_text("Not a table")
    for date, days in {DATE: 45, "2025-03-05": 44}.items():
        table = chain({"2025-04-18": days}, date=date)
        for side, rows in table.drop(columns=["date"] * (dated == "name")).groupby("type"):
            rows.to_csv(folder / f"xyz_{date.replace('-', '')}_{side}.csv", index=False)
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, f"days/{path.name}")
    for source in (
        folder,
        sorted(folder.glob("*.csv"))[::-1],
        folder.glob("*.csv"),
        tmp_path / "days.zip",
    ):
        for quotes, days in zip(hv.read_history(source), (45, 44), strict=True):
            assert_true(quotes, [days], 7)


def test_sheets_are_stacked_only_if_they_differ_in_kind(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for expiry, rows in CHAIN.groupby("expiry"):
            rows.drop(columns="expiry").to_excel(book, sheet_name=expiry)
    assert_true(hv.read_quotes(path))
    with pd.ExcelWriter(path) as book:
        CHAIN.to_excel(book, sheet_name="AAA")
        chain(level=0.1).to_excel(book, sheet_name="BBB")
    assert answers(path, "both hold") == [{"sheet": "AAA"}, {"sheet": "BBB"}]
    assert_true(hv.read_quotes(path, sheet="BBB"), level=0.1)
    assert_true(hv.read_quotes(path, sheet=0))


def test_merged_cells(tmp_path):
    CHAIN.set_index(["date", "expiry"]).to_excel(tmp_path / "pivot.xlsx")
    assert_true(hv.read_quotes(tmp_path / "pivot.xlsx"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("94.0", "1,094.0"), "more cells than the header"),
        (lambda text: text.replace("94.0", '"94.0', 1), "never closed"),
        (lambda text: "", "empty"),
        (lambda text: "," * 3000 + "\n" + text, "number of columns"),
    ],
)
def test_damage_is_named(damage, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        hv.read_quotes(written(tmp_path, damage(TEXT)))


def test_an_archive_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 100_000)
    (tmp_path / "large.gz").write_bytes(gzip.compress(b"0" * 10**7))
    with pytest.raises(ValueError, match="unpacked size"):
        hv.read_quotes(tmp_path / "large.gz")
