"In a real browser and in a spreadsheet, the user's text stays text, and the lessons' sliders move."

import csv
import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

MARKUP = "<img src=x onerror=document.title='changed'>"
FORMULA = "=1+1 $\\bad$"  # to a spreadsheet, and to matplotlib
BUTTONS = ["Previous", "Pause", "Play", "Next"]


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


def players():
    "The HTML of each figure with a slider, as committed in the lessons."
    for path in sorted((Path(__file__).parents[1] / "nbs" / "1_method").glob("*.ipynb")):
        for cell in json.loads(path.read_bytes())["cells"]:
            for output in cell.get("outputs", []):
                html = "".join(output.get("data", {}).get("text/html", []))
                if 'class="animation"' in html:
                    yield html


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_each_slider_moves_its_own_figure_and_leaves_a_picture_without_scripts(tmp_path):
    path = tmp_path / "players.html"
    path.write_text("<meta charset=utf-8>" + "".join(players()), encoding="utf-8")

    def pictures(page):
        return page.evaluate("[...document.images].map(image => image.src)")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        still = browser.new_page(java_script_enabled=False)
        still.goto(path.as_uri())
        first = pictures(still)
        assert still.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert still.get_by_role("slider").count() == 0

        page = browser.new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        page.wait_for_function("[...document.querySelectorAll('[max]')].every(s => s.max > 1)")
        for k, player in enumerate(page.locator(".animation").all()):
            buttons = player.get_by_role("button")
            assert [text.strip() for text in buttons.all_inner_texts()] == BUTTONS
            player.get_by_role("slider").press("ArrowRight")
            moved = [now != before for now, before in zip(pictures(page), first, strict=True)]
            assert moved == [j == k for j in range(3)]
            buttons.first.click()
            assert pictures(page) == first
        assert requests == [path.as_uri()] and not errors
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
