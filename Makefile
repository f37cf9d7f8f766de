# Each target creates the virtual environment that it needs. Only `make oracle` and `make bench`
# install TensorFlow, into one of their own.

PYTHON ?= python3

.PHONY: demo test browser lint oracle bench soak sweep screenshot train generate protos clean

demo: .venv/.installed
	@.venv/bin/python examples/digits/demo.py

test: .venv/.installed-test
	.venv/bin/pytest -q -n auto --maxprocesses 4 --ignore=tests/oracle --ignore=tests/browser $(ARGS)

browser: .venv/.installed-browser
	.venv/bin/pytest -q tests/browser $(ARGS)

lint: .venv/.installed-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

oracle: .venv-oracle/.installed
	.venv-oracle/bin/pytest -q -n auto --maxprocesses 4 tests/oracle $(ARGS)

bench: .venv-oracle/.installed
	.venv-oracle/bin/pip install -q -e ".[bench]"
	.venv-oracle/bin/python -m benchmarks $(ARGS)

soak: .venv/.installed
	.venv/bin/python scripts/soak.py $(ARGS)

screenshot: .venv/.installed-browser
	.venv/bin/python scripts/screenshot.py

sweep: .venv-oracle/.installed
	.venv-oracle/bin/python scripts/keras_sweep.py $(ARGS)

train: .venv/.installed-examples
	.venv/bin/python examples/digits/train.py

generate: .venv/.installed-test
	.venv/bin/python -m scripts.generate

# An old compiler, because its output works with the oldest protobuf that we declare and all later.
protos:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/pip install -q grpcio-tools==1.62.3
	.venv-protoc/bin/python -m grpc_tools.protoc -Iasyncgraph/_protos=protos \
		--python_out=. --pyi_out=. protos/*.proto

clean:
	rm -rf .venv .venv-oracle .venv-protoc

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e .
	@touch $@

.venv/.installed-%: .venv/.installed
	.venv/bin/pip install -q -e ".[$*]"
	@touch $@

.venv-oracle/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-oracle
	.venv-oracle/bin/pip install -q -e ".[test,oracle,examples]"
	@# It asks for the full `tensorflow`, where `tensorflow-cpu` does as well.
	.venv-oracle/bin/pip install -q --no-deps "tensorflow-serving-api==2.21.*"
	@touch $@
