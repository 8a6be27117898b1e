# Build output and downloaded tools live in CACHE, outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/frazil
export CARGO_TARGET_DIR ?= $(CACHE)/target

GRADLE_VERSION := 9.3.1
LIBRARY := libfrazil.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
DEBUG_LIBRARY := $(CARGO_TARGET_DIR)/debug/$(LIBRARY)
RELEASE_LIBRARY := $(CARGO_TARGET_DIR)/release/$(LIBRARY)
VENV := $(CACHE)/venv
SERVERS := $(CACHE)/servers
installed = $(foreach server,$(1),$(SERVERS)/$(server)/installed)

# One set of packages and features for every test build, so that each reuses the last.
CARGO_ALL := --workspace --all-features --locked

GRADLE := $(or $(shell command -v gradle),$(CACHE)/gradle/bin/gradle)
gradle = $(GRADLE) --console=plain --no-daemon --project-cache-dir $(CACHE)/gradle-project \
	-PbuildRoot=$(CACHE)/build -Ppython=$(VENV)/bin/python -Pservers=$(SERVERS) -PnativeLibrary=$(1)

.PHONY: demo test test-all bench bench-s3 soak dist example-kafka example-postgres lint format test-rust test-java test-servers release-library
.NOTPARALLEL:

demo: release-library $(GRADLE)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :integration-bench:demo -PbenchArgs='$(ARGS)'

bench: release-library $(GRADLE)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :integration-bench:bench -PbenchArgs='$(ARGS)'

bench-s3: release-library $(GRADLE) $(call installed,seaweedfs)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :integration-bench:s3

soak: release-library $(GRADLE)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :integration-bench:soak

dist: release-library $(GRADLE)
	$(call gradle,$(RELEASE_LIBRARY)) dist

test: lint test-rust test-java

example-kafka: release-library $(GRADLE)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :examples:kafka

example-postgres: release-library $(GRADLE) $(call installed,postgresql)
	$(call gradle,$(RELEASE_LIBRARY)) --quiet :examples:postgres

test-all: test test-servers dist example-kafka example-postgres

lint: $(VENV)/installed
	cargo fmt --all --check
	cargo clippy $(CARGO_ALL) --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc $(CARGO_ALL) --no-deps --document-private-items
	cd integration/python && $(VENV)/bin/ruff check --no-cache && $(VENV)/bin/ruff format --no-cache --check
	cd integration/python && $(VENV)/bin/mypy --cache-dir $(CACHE)/mypy

test-rust:
	cargo test $(CARGO_ALL)

# Gradle's `check` runs Spotless, and compiles with Error Prone and -Xlint:all -Werror.
test-java: $(GRADLE) $(VENV)/installed $(call installed,seaweedfs)
	cargo build $(CARGO_ALL) --all-targets
	$(call gradle,$(DEBUG_LIBRARY)) --continue check

test-servers: $(GRADLE) $(call installed,seaweedfs postgresql mariadb mysql azurite)
	cargo build $(CARGO_ALL) --all-targets
	$(call gradle,$(DEBUG_LIBRARY)) :integration-core:serversTest

format: $(GRADLE) $(VENV)/installed
	cargo fmt --all
	$(VENV)/bin/ruff format --no-cache integration/python
	$(call gradle,$(DEBUG_LIBRARY)) spotlessApply

release-library:
	cargo build --release --locked -p frazil-jni -p frazil-cli

$(VENV)/installed: integration/python/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

$(SERVERS)/%/installed:
	scripts/install-server $* $(@D)

$(CACHE)/gradle/bin/gradle:
	scripts/install-gradle $(GRADLE_VERSION) $(CACHE)/gradle
