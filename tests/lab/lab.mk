# The virtual Wi-Fi lab: see docs/lab.md.

LAB_PYTHON = PYTHONPATH=tests/lab python3 -B

.PHONY: lab lab-guest

lab-guest:
	tests/lab/build-guest.sh

lab: lab-guest
	$(LAB_PYTHON) -m wifilab.record $(LAB_FLAGS)
