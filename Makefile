PYTHON ?= python3
DEVICE ?= cuda
DATA ?= data
OUT ?= runs/paper-gpu
BUNDLE_PYTHON ?= 3.12
# What a machine that is set up for PyTorch and Transformers usually lacks.
BUNDLE_WHEELS := babel chardet langcodes platformdirs py3langid pyicumessageformat sacremoses sentencex webencodings xxhash
ENGINE := pyproject.toml CMakeLists.txt $(wildcard native/*.* native/kernels/*.*)
PACKAGE := $(ENGINE) $(shell find src -type f -not -name '*.pyc')
SENTENCES := "Where is the nearest station?" "Hi {name}, your order has shipped." "We sold 48,305,112 copies."
NATIVE_TESTS := $(addprefix tests/decoding/test_,native_backend.py engine.py whole_searches.py lexicon.py) \
	tests/speech/test_model.py tests/training/test_kernels_alone.py

# pip compiles nothing ahead, so what the tests import must be kept once it is compiled.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo data docs command-line test test-quick lint sanitize test-gpu test-neon test-install test-extras paper-gpu paper-gpu-bundle

demo: .venv-demo/installed
	@printf '%s\n' $(SENTENCES) ''
	@.venv-demo/bin/dragoman translate --model firefox:en-pt $(SENTENCES) || { \
		echo "Translating into German with t5-small instead."; \
		.venv-demo/bin/dragoman translate --model google-t5/t5-small --to de $(SENTENCES); }

data:
	$(PYTHON) tests/fetch_data.py

# No test asks Mozilla's host for a model.
test test-quick sanitize test-gpu test-install: export DRAGOMAN_REGISTRY = none

test: .venv/installed
	.venv/bin/pytest -n auto --dist loadfile $(PYTEST_FLAGS)

# Tests that ask for data, a hub model or a browser skip themselves. The slowest are listed, to be marked.
test-quick: .venv/installed
	DRAGOMAN_TEST_QUICK=1 .venv/bin/pytest -n auto --dist loadfile -m "not slow" -rfE --durations 3 $(PYTEST_FLAGS)

test-gpu: .venv/installed
	.venv/bin/python benchmarks/device_check.py --device $(DEVICE)

PAPER_GPU = benchmarks/paper_gpu.py --data "$(DATA)" --out "$(OUT)" --device $(DEVICE) \
	$(if $(PARTS),--parts $(PARTS)) $(if $(TOY),--toy)

# A bundle brings its own wheels, for a machine that can install nothing else.
ifneq ($(wildcard $(DATA)/wheels),)
paper-gpu: .venv-offline/installed
	PYTHONPATH="$(CURDIR)/.venv-offline" $(PYTHON) $(PAPER_GPU)
else
paper-gpu: .venv/installed
	.venv/bin/python $(PAPER_GPU)
endif

paper-gpu-bundle:
	$(PYTHON) benchmarks/paper_gpu.py --pack --data "$(DATA)" --out paper-gpu-bundle
	rm -rf paper-gpu-bundle/wheels
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: -c constraints-dev.txt -d paper-gpu-bundle/wheels \
		--python-version $(BUNDLE_PYTHON) --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 $(BUNDLE_WHEELS)

.venv-offline/installed: $(PACKAGE)
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade --target .venv-offline \
		. "$(DATA)"/wheels/*.whl
	touch $@

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The manual as a site in build/site. A broken link or anchor fails it.
docs: .venv/installed
	.venv/bin/python -m mkdocs build --strict

command-line: .venv/installed
	.venv/bin/python docs/tools/command_line.py

.venv-demo/installed: $(PACKAGE)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet .
	touch $@

.venv/installed: $(ENGINE) constraints-dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile -c constraints-dev.txt -e ".[train,serve,documents,pdf,speech,parquet,ray,dev]"
	touch $@

# $(call sanitized,sanitizers,their run-time library). Python itself is not instrumented, so the library
# is preloaded, and so is the C++ one, whose exceptions it must intercept. Needs Linux and GCC.
define sanitized
	.venv-sanitize/bin/pip install --quiet . -C cmake.define.DRAGOMAN_SANITIZE=$(1) -C install.strip=false
	LD_PRELOAD="$$(g++ -print-file-name=$(2)) $$(g++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 OPENBLAS_NUM_THREADS=1 \
	TSAN_OPTIONS="halt_on_error=1 suppressions=$(CURDIR)/native/tsan.supp" \
	setarch -R .venv-sanitize/bin/python -m pytest -q --capture=sys -m "not torch $(3)" $(NATIVE_TESTS)
endef
COMMA := ,

sanitize:
	$(PYTHON) -m venv .venv-sanitize
	.venv-sanitize/bin/pip install --quiet "pip>=23.1" pytest hypothesis
	$(call sanitized,address$(COMMA)undefined,libasan.so)
	$(call sanitized,thread,libtsan.so,and not forks)

# Needs Debian's cmake, g++-aarch64-linux-gnu and qemu-user. The Cortex-A53 has no dot product.
test-neon:
	cmake -S . -B build/neon -DDRAGOMAN_PYTHON=OFF -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXE_LINKER_FLAGS=-static \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
	cmake --build build/neon
	qemu-aarch64 -cpu max build/neon/check_kernels | grep -x "neon ok"
	test "$$(qemu-aarch64 -cpu cortex-a53 build/neon/check_kernels)" = "portable ok"

test-install:
	PYTHON=$(PYTHON) bash tests/install.sh

# Needs Debian's espeak-ng. LOWEST=1 takes the lowest versions that pyproject.toml allows.
test-extras:
	PYTHON=$(PYTHON) bash tests/install.sh $(if $(LOWEST),--lowest) plain documents serve speech pdf parquet ray train
