# The virtual Wi-Fi lab: see docs/lab.md.

LAB_PYTHON = PYTHONPATH=tests/lab python3 -B
LAB_AIRLINT ?= target/release/airlint

.PHONY: lab lab-guest lab-test

lab-guest:
	tests/lab/build-guest.sh

lab: lab-guest
	$(LAB_PYTHON) -m wifilab.record $(LAB_FLAGS)

lab-test: lab-guest
	$(LAB_PYTHON) -m wifilab.live_test $(LAB_AIRLINT)
