"""Execute notebooks in place and clean them: python tools/run_notebooks.py NOTEBOOK..."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


class _Client(NotebookClient):
    "Sends what a cell writes to stderr, such as a progress bar, to the terminal and not the file."

    def output(self, outs: list, msg: dict, display_id: str, cell_index: int) -> object:
        if msg["content"].get("name") == "stderr":
            return sys.stderr.write(msg["content"]["text"])
        return super().output(outs, msg, display_id, cell_index)


def execute(path: Path) -> nbformat.NotebookNode:
    "Run every cell in a fresh kernel and return the notebook without volatile metadata."
    notebook = nbformat.read(path, as_version=4)
    client = _Client(notebook, timeout=None, record_timing=False, coalesce_streams=True)
    client.extra_arguments = ["--IPKernelApp.log_level=ERROR"]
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
