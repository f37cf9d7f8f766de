# Each target creates the virtual environment that it needs. Those that need TensorFlow share one
# of their own. For another Python: make test PYTHON=python3.13 VENV=.venv-3.13

PYTHON ?= python3
VENV ?= .venv

# Or each of the many processes that tests start would compile the package afresh.
unexport PYTHONDONTWRITEBYTECODE

PYTEST = pytest -q -n auto --maxprocesses 4 --dist worksteal
MAIN_TESTS = --ignore=tests/browser --ignore=tests/oracle --ignore=tests/packaging

.PHONY: demo test manual oldest packaging browser lint oracle bench soak sweep screenshot train \
	generate answers protos clean

demo: $(VENV)/.installed
	@$(VENV)/bin/python examples/digits/demo.py

test: $(VENV)/.installed-test
	$(VENV)/bin/$(PYTEST) $(MAIN_TESTS) $(ARGS)

manual: $(VENV)/.installed-test
	$(VENV)/bin/$(PYTEST) --long tests/project/test_manual.py $(ARGS)

# The tests' own tools come second, and as new as the rest allows.
oldest: $(VENV)/.installed-packaging
	$(VENV)/bin/uv venv -q --clear --python $(VENV)/bin/python .venv-oldest
	$(VENV)/bin/uv pip install -q --python .venv-oldest --resolution lowest-direct \
		-e ".[distributed,images,serve,special,text,xla]"
	$(VENV)/bin/uv pip freeze -q --python .venv-oldest --exclude-editable > .venv-oldest/pins.txt
	$(VENV)/bin/uv pip install -q --python .venv-oldest -c .venv-oldest/pins.txt -e ".[test]"
	.venv-oldest/bin/$(PYTEST) $(MAIN_TESTS) $(ARGS)

packaging: $(VENV)/.installed-packaging
	$(VENV)/bin/$(PYTEST) tests/packaging $(ARGS)

browser: $(VENV)/.installed-browser
	$(VENV)/bin/pytest -q tests/browser $(ARGS)

lint: $(VENV)/.installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

oracle: .venv-oracle/.installed .venv-exports/.installed
	.venv-oracle/bin/$(PYTEST) tests/oracle $(ARGS)

bench: .venv-oracle/.installed-bench .venv-exports/.installed
	.venv-oracle/bin/python -m benchmarks $(ARGS)

soak: $(VENV)/.installed
	$(VENV)/bin/python scripts/soak.py $(ARGS)

screenshot: $(VENV)/.installed-browser
	$(VENV)/bin/python scripts/screenshot.py

sweep: .venv-oracle/.installed
	.venv-oracle/bin/python scripts/keras_sweep.py $(ARGS)

train: .venv-oracle/.installed
	.venv-oracle/bin/python examples/digits/train.py
	.venv-oracle/bin/python examples/digits/export.py
	.venv-oracle/bin/python examples/recommender/export.py
	.venv-oracle/bin/python examples/words/export.py

generate: $(VENV)/.installed-test
	$(VENV)/bin/python -m scripts.generate

answers: .venv-oracle/.installed
	.venv-oracle/bin/python -m scripts.store_answers

# An old compiler, because its output works with the oldest protobuf that we declare and all later.
protos:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/pip install -q grpcio-tools==1.62.3
	.venv-protoc/bin/python -m grpc_tools.protoc -Iasyncgraph/_protos=protos \
		--python_out=. --pyi_out=. protos/*.proto

clean:
	rm -rf $(VENV) .venv-exports .venv-oldest .venv-oracle .venv-protoc

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -e .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(VENV)/bin/pip install -q -e ".[$*]"
	@touch $@

.venv-oracle/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-oracle
	.venv-oracle/bin/pip install -q -e ".[test,oracle,examples]"
	@# It asks for the full `tensorflow`, where `tensorflow-cpu` does as well.
	.venv-oracle/bin/pip install -q --no-deps "tensorflow-serving-api==2.21.*"
	@# It would hold ml-dtypes back.
	.venv-oracle/bin/pip install -q --no-deps "tritonclient==2.76.*"
	@touch $@

.venv-oracle/.installed-bench: .venv-oracle/.installed
	.venv-oracle/bin/pip install -q -e ".[bench]"
	@# With its dependency `openvino-telemetry` present, importing it sends an event.
	.venv-oracle/bin/pip install -q --no-deps "openvino==2026.4.*"
	@touch $@

# For the scripts that export models. Later releases of transformers have dropped TensorFlow, and
# tensorflow-text has none for a later TensorFlow.
.venv-exports/.installed: Makefile
	$(PYTHON) -m venv --clear .venv-exports
	@# The full `tensorflow`, as tensorflow-text needs a symbol that `tensorflow-cpu` lacks.
	.venv-exports/bin/pip install -q tensorflow==2.19.1 tf-keras==2.19.0 tensorflow-text==2.19.0 \
		tensorflow-recommenders==0.7.3 transformers==4.49.0 jax==0.5.3
	@touch $@
