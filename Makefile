PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
AIRSIM := .venv-airsim/bin/python
REAL_TIME := tests/deploy tests/flight tests/services
PYTEST := PATH="$(CURDIR)/.tools/bin:$$PATH" AUTOFLY_AIRSIM_PYTHON="$(CURDIR)/$(AIRSIM)" \
	AUTOFLY_LEROBOT_PYTHON="$(CURDIR)/.venv-lerobot/bin/python" $(BIN)/pytest

.PHONY: tools setup demo test test-long test-real-time test-rest faults overload soak fuzz bullet lerobot lint pins

setup: .venv/.dev

demo: .venv/.demo
	$(BIN)/autofly demo $(ARGS)

# Some tests fly in real time, and mostly wait. The others run beside them, on what is left of the processor.
test: .venv/.dev .venv-airsim/.done
ifdef ARGS
	$(PYTEST) $(ARGS)
else
	@$(MAKE) --jobs=2 --keep-going --output-sync --no-print-directory test-real-time test-rest
endif

test-real-time:
	$(PYTEST) $(REAL_TIME) -m "not long"

test-rest:
	OMP_NUM_THREADS=1 $(PYTEST:$(BIN)/pytest=nice -n 19 $(BIN)/pytest) $(REAL_TIME:%=--ignore=%) -m "not long" -p no:cacheprovider

test-long: bullet .venv-airsim/.done
	$(PYTEST) -m long

# Too long for CI. Each needs network namespaces, and exits with 1 if a promise is broken.
faults overload soak: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m drills $@ $(ARGS)

fuzz: .venv/.dev
	$(BIN)/python -m pip install --quiet atheris==3.1.0
	for parser in wire airsim rlds directions; do \
		PYTHONPATH=tests $(BIN)/python -m drills.fuzz $$parser -max_total_time=120 $(ARGS) || exit; done

# The benchmark's second world. pip compiles it, which takes minutes, so CI leaves it out.
bullet: .venv/.dev
	$(BIN)/python -m pip install --quiet pybullet==3.2.7

# For one test, which skips without it. LeRobot takes several gigabytes, so CI leaves it out.
lerobot:
	$(PYTHON) -m venv .venv-lerobot
	.venv-lerobot/bin/pip install --quiet "lerobot[dataset]==0.7.1"

# For the tests of compose.yaml and k8s/, which skip without them.
tools: .tools/.done

.tools/.done:
	micromamba create --yes --quiet --prefix ./.tools --channel conda-forge \
		docker-compose=5.5.1 etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-server=1.34.3
	@touch $@

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes down what .venv holds. To upgrade, install the newer versions there first.
pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo needs no torch, which is most of the download.
.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; this takes a minute or two"
	$(INSTALL) ".[cpu,sim,serve]"
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; this takes a few minutes"
	$(INSTALL) ".[dev]"
	@touch $@ .venv/.demo

# The official AirSim client, for the tests. Its RPC library overwrites the msgpack that Ray needs, so it lives apart.
.venv-airsim/.done:
	$(PYTHON) -m venv .venv-airsim
	$(AIRSIM) -m pip install --quiet setuptools==84.2.1 wheel numpy==2.6.0 backports.ssl_match_hostname==3.7.0.1
	$(AIRSIM) -m pip install --quiet --no-build-isolation msgpack-rpc-python==0.4.1
	$(AIRSIM) -m pip install --quiet --no-build-isolation --no-deps airsim==1.8.1
	@touch $@
