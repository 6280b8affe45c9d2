PYTHON ?= python3.11
OLDEST ?= .venv-oldest
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint format oldest kills notebooks references fidelity adroit learning agreement imported agents recent online policies small small-data synthetic study policy-subsets model-based estimates reproduce bench bench-scale bench-gpu clean

.venv/installed: setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev-installed: .venv/installed tests/oracles.txt
	$(INSTALL) '.[dev]'
	$(BIN)/pip install --quiet --no-deps --requirement tests/oracles.txt
	touch $@

# d3rlpy pins an old Gymnasium, so the peers live apart.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

demo: .venv/installed
	@$(BIN)/offbench sweep sweeps/demo.toml --jobs 2 --out results/runs/demo
	@$(BIN)/python results/demo/show.py

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev-installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

oldest:
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet $$($(PYTHON) tests/oldest/pins.py) --editable .
	PATH="$(abspath $(OLDEST))/bin:$$PATH" bash tests/oldest/run.sh "$(HOPPER)"

kills: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.training.kills

notebooks: .venv/dev-installed
	$(BIN)/python notebooks/execute.py

references: .venv/installed
	$(BIN)/python -m offbench.catalog.pendulum

fidelity: .venv/dev-installed
	$(BIN)/python -m tests.tasks.oracle

adroit: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python -m results.adroit.run "$(DOPE)"

learning: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" bash results/learning/run.sh "$(PENDULUM)"

agreement: .venv/installed .venv-peers/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.agreement local/halfcheetah-mixed-v0

imported: .venv/dev-installed .venv-peers/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.imported

agents: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python results/agents/run.py $(PARTS)

recent: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python -m results.recent.run "$(DATA)" $(PARTS)

online: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python results/online/run.py $(PARTS)

policies: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python results/policies/run.py $(PARTS)

small: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" bash results/small/run.sh

small-data: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python results/small-data/run.py "$(SAMPLES)" $(PARTS)
	$(BIN)/python results/small-data/table.py

synthetic: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m results.synthetic.run "$(SAMPLES)" $(PARTS)
	$(BIN)/python -m results.synthetic.tables
	$(BIN)/python -m results.synthetic.cost

study: .venv/installed
	$(BIN)/python results/study/run.py
	$(BIN)/python results/study/tables.py

policy-subsets: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python results/policy-subsets/run.py "$(SAMPLES)" $(PARTS)
	$(BIN)/python results/policy-subsets/tables.py

model-based: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m results.model_based.run "$(POLICIES)" $(PARTS)

estimates: .venv/dev-installed .venv-peers/installed
	$(BIN)/python -m results.estimates.run "$(DATA)" $(PARTS)

reproduce: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" bash results/reproduce.sh sweeps/d4rl-locomotion.toml results/runs/d4rl $(JOBS)

bench: .venv/installed .venv-peers/installed
	$(BIN)/python -m benchmarks $(PARTS)

bench-scale: .venv/installed
	$(BIN)/python -m benchmarks.scale $(PARTS)

bench-gpu: .venv/installed
	$(BIN)/python -m benchmarks.gpu

clean:
	rm -rf .venv .venv-oldest .venv-peers build *.egg-info
