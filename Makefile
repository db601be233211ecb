# TensorFlow has no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

# Each of the two workers runs whole files, in the order that tests/conftest.py gives. Idle OpenMP
# threads must sleep, or they would spin on the other worker's core.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-fast test-sktime

demo: $(VENV)/.demo
	$(BIN)/sweepcast search examples/co2.csv --models sarima,stl,ets,theta,rnn,lstm --trials 8 --out demo-output

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST)
	$(MAKE) test-sktime

test-fast: $(VENV)/.test
	$(PYTEST) -m "not slow"

# sktime holds scikit-learn and pandas below their latest releases, so it has its own environment.
test-sktime: $(VENV)-sktime/.test
	$(VENV)-sktime/bin/pytest tests/selection/test_sktime.py

$(VENV)-sktime/.test: setup.cfg
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --editable ".[sktime]" pytest hypothesis
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[neural]"
	touch $@

# Compiling every module of torch and TensorFlow would more than double the time. So only those that
# the tests import are compiled, and kept for the many processes that they start.
unexport PYTHONDONTWRITEBYTECODE
$(VENV)/.test: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[neural,pretrained,cluster,test]"
	touch $@
