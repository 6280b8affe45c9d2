import nbformat
from nbclient import NotebookClient

import offbench
from tests.samples import ROOT, pendulum, tiny


def test_the_demo_notebook_draws_its_two_plots(tmp_path):
    options = {"steps": 4, "eval_every": 2, "eval_episodes": 1, "seeds": [0, 1], "config": tiny("iql")}
    offbench.train("iql", pendulum(), out="results/runs/demo", **options)
    (tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(ROOT / "notebooks/demo_runs.ipynb", as_version=4)
    resources = {"metadata": {"path": tmp_path / "notebooks"}}
    NotebookClient(notebook, timeout=120, resources=resources).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
