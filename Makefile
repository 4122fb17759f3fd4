PYTHON := $(CURDIR)/.venv/bin/python
JOBS ?= 1
FILTER ?= *

.PHONY: native unit format

build/build.ninja:
	cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DKETTLECORN_TESTS=ON

native: build/build.ninja
	ninja -C build -j $(JOBS)

unit: build/build.ninja
	ninja -C build -j $(JOBS) unit_tests
	KETTLECORN_PYTHON=$(PYTHON) KETTLECORN_PACKAGE=$(CURDIR)/python/kettlecorn build/unit_tests --gtest_filter='$(FILTER)'

format:
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' '*.h' | xargs clang-format -i
	.venv/bin/ruff format -q .
