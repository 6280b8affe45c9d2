import shutil

import nbformat
import pytest
from nbclient import NotebookClient

import offbench
from tests.samples import ROOT, pendulum, tiny

PLOTS = {"demo_runs": 2, "datasets": 3, "agents": 2, "data_efficiency": 2, "dynamics": 2}


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb")))
def test_a_notebook_runs_on_a_fresh_checkout_and_draws_its_plots(name, tmp_path):
    shutil.copytree(ROOT / "results", "results", ignore=shutil.ignore_patterns("runs"))
    if name == "demo_runs":
        options = {"steps": 4, "eval_every": 2, "eval_episodes": 1, "seeds": [0, 1], "config": tiny("iql")}
        offbench.train("iql", pendulum(), out="results/runs/demo", **options)
    (tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    resources = {"metadata": {"path": tmp_path / "notebooks"}}
    NotebookClient(notebook, timeout=300, resources=resources).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == PLOTS[name]
