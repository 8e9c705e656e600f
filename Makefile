# Thin wrappers over the CMake presets.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test lint sanitize record clean

all: configure
	cmake --build --preset default --parallel $(JOBS)

configure:
	cmake --preset default $(CMAKE_FLAGS)

demo: configure
	cmake --build --preset demo --parallel $(JOBS)

test: all
	ctest --preset default

lint: configure
	.ci/lint

sanitize: all
	.ci/sanitize

record: all
	python3 tests/zoo/record.py

clean:
	rm -rf build
