# Each target makes the virtual environment and compiles the kernels if it needs to.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# Compiles what has changed, straight into pyadept_ext/.
COMPILE = $(BIN)/python setup.py --quiet build_ext --build-lib .
BEST_SET = $(BIN)/python -c "from pyadept_ext import processor; print(processor.instruction_sets()[0])"
INSTRUCTION_SETS = $(BIN)/python -c "from pyadept.backends.cpu import isa; print(*isa.AVAILABLE[$(1)])"

.PHONY: kernels demo test test-cuda12 lint sanitize sanitize-threads docs bench peers gpu clean

# After an edit, this compiles only the instruction set that it will run.
demo: $(VENV)/pyadept
	PYADEPT_BUILD_ISA=$${PYADEPT_BUILD_ISA:-$${PYADEPT_ISA:-$$($(BEST_SET))}} $(COMPILE)
	$(BIN)/python -m benchmarks.demo

kernels: $(VENV)/pyadept
	$(COMPILE)

# Everything on the best instruction set, then the kernel tests on each of the others.
test: kernels $(VENV)/group-test
	$(BIN)/pytest -q
	for isa in $$($(call INSTRUCTION_SETS,1:)); do \
		PYADEPT_ISA=$$isa $(BIN)/pytest -q tests/kernels || exit 1; \
	done

# CUDA 12 and 13 cannot share an environment. Both use the kernels compiled in this checkout.
CUDA_TESTS ?= tests/cuda tests/backends
test-cuda12: kernels
	$(BIN)/python -m venv --without-pip build/cuda12
	$(BIN)/pip --python build/cuda12/bin/python install --quiet --no-compile --group test-cuda12
	build/cuda12/bin/python -m pytest -q $(CUDA_TESTS)

lint: kernels $(VENV)/group-test $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint pyadept_ext/*.pyx pyadept_ext/*.px[di] \
		pyadept_ext/kernels/*/*.pyx pyadept_ext/kernels/*/*.pxi
	$(BIN)/mypy

# Copies the source to build/ under the target's name, and builds it with PYADEPT_CHECKED=$(1).
define CHECKED_COPY
mkdir -p build/$@
tar -c --exclude='*.so' --exclude=__pycache__ pyadept pyadept_ext tests setup.py pyproject.toml README.md \
	| tar -x -C build/$@
cd build/$@ && PYADEPT_CHECKED=$(1) $(BIN)/python setup.py --quiet build_ext --inplace
endef

# The kernel tests on a copy built with bounds checks, AddressSanitizer and UBSan (Linux, GCC).
# PROFILE=long runs each property on many more examples.
PROFILE ?= quick
SANITIZED = ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)"
sanitize: $(VENV)/pyadept $(VENV)/group-test
	$(call CHECKED_COPY,1)
	sets=$${PYADEPT_BUILD_ISA:-$$(cd build/sanitize && $(SANITIZED) $(call INSTRUCTION_SETS,:))} \
		&& for isa in $$sets; do \
		(cd build/sanitize && PYADEPT_ISA=$$isa $(SANITIZED) \
		$(BIN)/python -m pytest -q --capture=sys --hypothesis-profile=$(PROFILE) tests/kernels) || exit 1; \
	done

# The hand-off between threads, on a copy built with ThreadSanitizer (Linux, GCC).
sanitize-threads: $(VENV)/pyadept $(VENV)/group-test
	$(call CHECKED_COPY,threads)
	cd build/$@ && PYADEPT_ISA=baseline TSAN_OPTIONS=halt_on_error=1 \
		LD_PRELOAD="$$($(CXX) -print-file-name=libtsan.so)" \
		$(BIN)/python -m pytest -q --capture=sys tests/test_hand_off.py

docs: kernels $(VENV)/group-docs
	PATH="$(BIN):$$PATH" sphinx-build -W --keep-going docs docs/_build/html

# These two variables would hold the other libraries' BLAS to older kernels. With PYADEPT_ISA=avx2,
# every library is held to AVX2, as on most laptops.
HOLD_TO_avx2 = OPENBLAS_CORETYPE=Haswell NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" \
	ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2 \
	XLA_FLAGS=--xla_cpu_max_isa=AVX2
bench: kernels
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(HOLD_TO_$(PYADEPT_ISA)) \
		$(BIN)/python -m benchmarks $(SUITES)

# Adds PyTorch, JAX and Dask, for `make bench` to compare with.
peers: $(VENV)/group-peers

# These three run on Linux x86-64, and take each system's Python from conda-forge with micromamba.
# SYSTEMS="windows macos" builds only those wheels.
.PHONY: wheels platforms cross-check
wheels: $(VENV)/group-wheels
	$(BIN)/python -m tools.wheels $(SYSTEMS)

platforms: wheels
	$(BIN)/python -m tools.platforms $(STEPS)

cross-check: kernels $(VENV)/group-wheels
	$(BIN)/python -m tools.cross_check

# Uses $(PYTHON) as it is, and no network.
gpu:
	PYTHON=$(PYTHON) tests/cuda/on_gpu.sh

clean:
	rm -rf $(VENV) build dist docs/_build pyadept_ext/*.so

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=26.2"
	touch $@

# It builds with the environment's own Cython, so that COMPILE then finds nothing to do.
$(VENV)/pyadept: $(VENV)/group-build
	@echo "Compiling the kernels. This takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/pip install --quiet --group $*
	touch $@
