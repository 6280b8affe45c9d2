import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from tests.samples import ROOT

PLOTS = {"demo_runs": 2, "datasets": 4, "agents": 2, "data_efficiency": 2, "dynamics": 2}


def plots_in(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb")))
def test_a_notebook_runs_on_a_fresh_checkout_and_draws_its_plots(name, tmp_path):
    shutil.copytree(ROOT / "results", "results", ignore=shutil.ignore_patterns("runs"))
    (tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    assert plots_in(notebook) == PLOTS[name], "Store its outputs with `make notebooks`."
    resources = {"metadata": {"path": tmp_path / "notebooks"}}
    NotebookClient(notebook, timeout=300, resources=resources).execute()
    assert plots_in(notebook) == PLOTS[name]
    assert all(len(cell.get("outputs", [])) < 8 for cell in notebook.cells), "A bar left outputs behind."
