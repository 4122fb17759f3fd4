# `make` installs what is missing, builds, and leaves the command at .venv/bin/kettlecorn.
BIN := .venv/bin
JOBS ?= $(shell nproc)
FILTER ?= *
NINJA := ninja -C build -j $(JOBS) -l $(JOBS)
CPP_FILES = $(shell find src tests benchmarks -name '*.cpp' -o -name '*.hpp' -o -name '*.h')
# Each test process may hold several copies of torch.
TEST_JOBS := $(shell echo $$(( $(JOBS) < 4 ? $(JOBS) : 4 )))

.NOTPARALLEL:
.PHONY: all setup native demo test unit sanitized lint format wheel clean

all: setup native

setup:
	scripts/setup.sh

build/build.ninja:
	cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DKETTLECORN_TESTS=ON

native: build/build.ninja
	$(NINJA)

demo: all
	$(BIN)/kettlecorn build pypi:perceiver-pytorch --run-dir runs/demo > build/demo.txt
	@$(BIN)/python scripts/show_pair.py runs/demo/datasets/dataset.parquet
	@cat build/demo.txt

test: all unit sanitized
	scripts/setup.sh tests
	$(BIN)/python -m pytest -q -n $(TEST_JOBS) --dist loadfile --no-loadscope-reorder

unit: build/build.ninja
	$(NINJA) unit_tests
	KETTLECORN_PYTHON='$(CURDIR)/$(BIN)/python' KETTLECORN_PACKAGE='$(CURDIR)/python/kettlecorn' \
	  build/unit_tests --gtest_brief=1 --gtest_filter='$(FILTER)'

sanitized: build/build.ninja
	$(NINJA) executor_sanitized
	build/executor_sanitized --gtest_brief=1

lint: setup build/build.ninja
	scripts/setup.sh linters
	@echo clang-format-14 --dry-run && clang-format-14 --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/python -m mypy
	$(NINJA) build.ninja
	$(BIN)/python scripts/tidy.py --jobs $(JOBS)

format:
	@clang-format-14 -i $(CPP_FILES)
	$(BIN)/ruff format -q .

# build-wheel/ is as deep as build/ and has its compiler, so that ccache sees the same commands.
wheel: setup
	rm -rf dist build-wheel/dist
	CXX=$${CXX:-c++} CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(BIN)/python -m build --wheel --no-isolation -C build-dir=build-wheel --outdir build-wheel/dist
	$(BIN)/python scripts/repair_wheel.py build-wheel dist

clean:
	rm -rf build build-wheel dist python/kettlecorn/bin python/kettlecorn/lib
