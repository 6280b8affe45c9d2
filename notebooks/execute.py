"""`make notebooks`: run each notebook, and store its outputs, so that it can be read without running it."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent

for path in sorted(HERE.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": HERE}}).execute()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        # A progress bar that has ended leaves an empty output.
        cell.outputs = [each for each in cell.outputs if each.get("data") != {"text/plain": ""}]
    nbformat.write(notebook, path)
