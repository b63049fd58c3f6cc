# Everything uses the release profile, because each profile compiles torch-sys again.

AIRLINT = target/release/airlint
PRESET = default
LINTERS = ruff==0.17.8 mypy==2.5.0
VENV = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/airlint/linters

.PHONY: build sensor run test test-slow lint lint-rust lint-python bench model package test-install setup setup-test

build: setup
	cargo build --release --locked

# `sensor` and `dissect` alone, without libtorch, in target/sensor/airlint.
sensor:
	deploy/setup.sh apt gcc libpcap-dev
	cargo build --profile sensor --no-default-features --locked

run: build
	$(AIRLINT) run -r tests/samples/ap-full.pcap

test: setup setup-test
	cargo test --release --locked

# The paper's large models at full size, one at a time, and a simulated week: minutes, and 12 GB of memory.
test-slow: setup
	cargo test --release --locked --test it backbones::full_size -- --ignored --test-threads 1 --nocapture
	cargo test --release --locked --test it -- same_air soak --ignored --test-threads 1 --nocapture
	deploy/setup.sh bench
	cargo test --release --locked --test it bench:: -- --ignored --test-threads 1

lint: lint-rust lint-python

lint-rust: setup
	cargo fmt --check
	cargo clippy --release --locked --all-targets --features fuzz -- -D warnings
	cargo clippy --release --locked --no-default-features -- -D warnings

lint-python:
	python3 -c "import ensurepip" 2>/dev/null || deploy/setup.sh apt python3-venv
	test -x "$(VENV)/bin/pip" || python3 -m venv "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check $(LINTERS)
	for folder in tests/lab tests/peers benches/peers; do \
	    (cd $$folder && "$(VENV)/bin/ruff" check && "$(VENV)/bin/ruff" format --check && "$(VENV)/bin/mypy") || exit; \
	done

bench: setup setup-test
	deploy/setup.sh bench
	cargo bench --locked --bench '*'

# The model is built into the program, so the program is built again after it.
model:
	@test -d "$(AIRLINT_CAPTURES)/train" || { \
	    echo "Set AIRLINT_CAPTURES to the folder of public captures, the one that holds train/." >&2; exit 1; }
	$(MAKE) build
	$(AIRLINT) train "$(AIRLINT_CAPTURES)/train" tests/lab/recorded/train --preset $(PRESET) \
	    --out models/$(PRESET).safetensors
	$(MAKE) build

package: build
	deploy/setup.sh apt dpkg-dev patchelf gettext-base
	rm -f target/airlint_*.deb
	deploy/package.sh $(AIRLINT) target

test-install: package
	deploy/setup.sh apt debootstrap systemd-container procps
	$(if $(filter 0,$(shell id -u)),,sudo) tests/install.sh target/airlint_*.deb

setup:
	deploy/setup.sh build

# After `setup`, because two runs of apt cannot overlap.
setup-test: setup
	deploy/setup.sh test

include tests/fuzz/fuzz.mk
include tests/lab/lab.mk
