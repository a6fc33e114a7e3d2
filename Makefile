# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint test-oldest

demo: .venv/wheeler-installed
	$(BIN)/wheeler search docs/examples/theophylline.csv --target conc --inputs Time --group-by Subject

test: .venv/dev-installed
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests again, on the oldest version of each dependency that pyproject.toml admits.
test-oldest: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --allow-existing .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --editable '.[cluster,sklearn]'
	$(BIN)/uv pip install --quiet --python .venv/oldest pytest pytest-xdist hypothesis openpyxl playwright hatchling
	.venv/oldest/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/wheeler-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/wheeler-installed
