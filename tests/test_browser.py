"The user's text stays text, in a real browser and in a spreadsheet."

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

MARKUP = "<img src=x onerror=document.title='changed'>"
FORMULA = "=1+1 $\\bad$"  # to a spreadsheet, and to matplotlib


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_is_self_contained_and_keeps_text_as_text(cli, one_probe, people):
    table = people.rename(columns={"pay": MARKUP, "age": f"{FORMULA} \x07\x1b"})
    table.replace({"sex": {"m": "</td><script>document.title='changed'</script>"}}).to_csv(
        "people.csv", index=False
    )
    status, output, _ = cli("fit people.csv --sensitive sex --label hired -o out")
    assert status != 2

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors, address = [], [], Path("out/report.html").resolve().as_uri()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)

        text = page.inner_text("body")
        assert text.splitlines()[0].removeprefix("Audited for sex. ") in output  # the verdict
        assert text.index("Who is selected") < text.index("Signed") < text.index("The full audit")
        assert MARKUP in text and FORMULA in text and "<script>" in text
        assert page.title() == "Fair PCA report"
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert requests == [address] and not errors
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.slow
def test_a_column_named_like_a_formula_is_text_in_every_sheet_that_names_it(cli, one_probe, people):
    people.rename(columns={"age": FORMULA}).to_csv("people.csv", index=False)
    assert cli("scorecard people.csv --sensitive sex --label hired --max-gap 0.9 -o out")[0] == 0
    assert cli("transform out/model.json people.csv --reasons 1 -o reasons.csv")[0] == 0
    for name in ("out/points.csv", "reasons.csv"):
        lines = Path(name).read_text(encoding="utf-8").splitlines()
        cells = {cell for row in csv.reader(lines) for cell in row if FORMULA in cell}
        assert cells == {f"'{FORMULA}"}
