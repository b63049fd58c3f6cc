# `make fuzz` runs each target for FUZZ_SECONDS, and `make fuzz-text` runs one. docs/security.md describes them.

FUZZ_TARGETS = fuzz-capture fuzz-alerts fuzz-checkpoint fuzz-text
FUZZ_SECONDS = 600
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -max_len=12000 -timeout=30 -entropic_scale_per_exec_time=1

.PHONY: fuzz $(FUZZ_TARGETS)

fuzz: $(FUZZ_TARGETS)

# The sanitizers need a nightly compiler. Overflow checks and debug assertions are on.
$(FUZZ_TARGETS): setup
	command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz@0.13.2
	AIRLINT_FUZZ_CORPUS=target/corpus/$@ cargo fuzz run --fuzz-dir . --features fuzz --sanitizer none \
	    --codegen-units 4 $@ target/corpus/$@ -- $(FUZZ_OPTIONS)
