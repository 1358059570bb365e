"""Execute notebooks in place and clean them: python tools/run_notebooks.py NOTEBOOK..."""

import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

GUIDES = ("2_guides", "5_tables")
# A kernel names each cell's temporary file by a number. The group leaves that name out.
CELL_WARNING = re.compile(r"[/\\]\d+\.py:\d+: (\w*Warning: .*\n)")


class _Client(NotebookClient):
    """Sends what a cell writes to stderr, such as a progress bar, to the terminal and not the file.

    With `keeps_warnings`, the warnings that point at a cell stay in the file, each once.
    """

    keeps_warnings = False

    def output(self, outs: list, msg: dict, display_id: str, cell_index: int) -> object:
        content = msg["content"]
        if content.get("name") == "stderr":
            sys.stderr.write(content["text"])
            shown = "".join(out.get("text", "") for out in outs)
            found = dict.fromkeys(CELL_WARNING.findall(content["text"]))
            content["text"] = "".join(warning for warning in found if warning not in shown)
            if not (self.keeps_warnings and content["text"]):
                return None
        return super().output(outs, msg, display_id, cell_index)


def execute(path: Path) -> nbformat.NotebookNode:
    "Run every cell in a fresh kernel and return the notebook without volatile metadata."
    notebook = nbformat.read(path, as_version=4)
    client = _Client(notebook, timeout=None, record_timing=False, coalesce_streams=True)
    client.extra_arguments = ["--IPKernelApp.log_level=ERROR"]
    client.keeps_warnings = path.resolve().parent.name in GUIDES
    client.execute(cwd=path.parent)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    for cell in notebook.cells:
        for node in (cell, *cell.get("outputs", [])):
            if "execution_count" in node:
                node.execution_count = None
    return notebook


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, flush=True)
        nbformat.write(execute(Path(name)), name)
