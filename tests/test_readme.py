"The README's figures are the notebooks' own."

import json
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = ["2_guides/03_alternatives", "2_guides/05_really_fair", "3_paper/08_benchmarks"]


def test_each_row_of_figures_was_printed_by_a_notebook():
    printed = set()
    for name in SOURCES:
        for cell in json.loads((ROOT / "nbs" / f"{name}.ipynb").read_bytes())["cells"]:
            for output in cell.get("outputs", []):
                printed.update("".join(output.get("text", [])).splitlines())
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    figures = readme.split("## Headline figures")[1].split("\n## ")[0]
    rows = [line for line in figures.splitlines() if line.startswith(("|", "> "))]
    assert len(rows) > 15
    assert [row for row in rows if row.removeprefix("> ") not in printed] == []
