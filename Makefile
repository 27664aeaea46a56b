# Each target sets up what it needs in .venv. The only prerequisites are Python 3.14+ and Rust 1.100+.

PYTHON ?= python3
# A folder of real data sets for `make bench`: see docs/performance.md.
DATA ?= $(wildcard ../shared/data)

VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
LOWEST := $(CURDIR)/target/lowest
PYTEST_OPTIONS := --quiet --numprocesses=auto --maxprocesses=4 --dist=loadgroup
export VIRTUAL_ENV := $(VENV)
export PIP_QUIET := 1
export PIP_COMPILE := 0
# Many tests start a process, which would otherwise compile every module that it imports.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(BIN):$(PATH)
export PYO3_PYTHON := $(BIN)/python

# The Python tests compare all instruction sets, so the Rust tests compile only the baseline.
BASELINE_ONLY := $(foreach level,sse4_2 avx2 avx512,--cfg disable_dispatch_$(level))

.PHONY: build demo docs test test-lowest lint format bench fuzz wheel clean
.PRECIOUS: $(VENV)/.%

build: $(VENV)/.build
	$(BIN)/maturin develop --release --quiet

demo: $(VENV)/.demo build
	$(BIN)/python examples/demo.py

docs: $(VENV)/.test build
	$(BIN)/python docs/reference.py

test: $(VENV)/.test build
	RUSTFLAGS="$(BASELINE_ONLY)" CARGO_TARGET_DIR=target/test \
		cargo test --locked --quiet --package mlcore-engine --lib
	$(BIN)/pytest $(PYTEST_OPTIONS) $(ARGS)

# The Python tests, on the lowest version of everything that pyproject.toml declares. Those use
# what their own dependencies have since deprecated.
test-lowest: $(VENV)/.lowest build
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps --output-file $(LOWEST)/pins.txt \
		--extra sklearn --extra cli --extra dask --extra plot --group frames pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirements $(LOWEST)/pins.txt \
		--group test-tools "dask[array,dataframe,distributed]"
	PYTHONPATH=$(CURDIR)/python $(LOWEST)/bin/pytest $(PYTEST_OPTIONS) \
		-W ignore::DeprecationWarning -W ignore::pytest.PytestDeprecationWarning $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --locked --quiet --workspace --all-targets -- --deny warnings

format: $(VENV)/.lint
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .
	cargo fmt --all

bench: $(VENV)/.build
	$(BIN)/maturin develop --release --quiet --extras bench
	$(BIN)/pytest benches --quiet --benchmark-quiet --benchmark-max-time=0.5 -W ignore \
		--table=benchmarks.md $(if $(DATA),--data=$(DATA)) $(ARGS)

# Needs cargo-fuzz. The sanitizer is an unstable feature, which RUSTC_BOOTSTRAP turns on.
fuzz:
	mkdir -p target/corpus
	RUSTC_BOOTSTRAP=1 RUSTFLAGS="$(BASELINE_ONLY)" cargo fuzz run --fuzz-dir rust/fuzz \
		--features run stored_tree target/corpus -- -max_total_time=120 -malloc_limit_mb=64 $(ARGS)

# On Linux, zig links against an old glibc, so that the wheel runs on any current distribution.
wheel: $(VENV)/.wheel
	$(BIN)/maturin build --release --strip --out dist \
		$(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)
	$(BIN)/maturin sdist --out dist
	$(BIN)/abi3audit --strict dist/*.whl
	$(if $(filter Linux,$(shell uname)),for wheel in dist/*.whl; do $(BIN)/auditwheel show $$wheel; done)

clean:
	rm -rf .venv target dist python/mlcore/_core.*.so

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.%: pyproject.toml | $(VENV)/ready
	$(BIN)/python -m pip install --group $*
	touch $@

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	touch $@
