# The virtual Wi-Fi lab: see docs/lab.md.

LAB_PYTHON = PYTHONPATH=tests/lab python3 -B
LAB_AIRLINT ?= target/release/airlint

.PHONY: lab lab-guest lab-test study study-tables

lab-guest:
	tests/lab/build-guest.sh

lab: lab-guest
	$(LAB_PYTHON) -m wifilab.record $(LAB_FLAGS)

lab-test: lab-guest
	$(LAB_PYTHON) -m wifilab.live_test $(LAB_AIRLINT)

# The backbone study: see docs/study.md.
STUDY = $(addprefix tests/lab/recorded/,study/labels.tsv check/labels.tsv study/unseen.tsv) \
    $(if $(AIRLINT_CAPTURES),$(AIRLINT_CAPTURES)/lab/labels.tsv $(AIRLINT_CAPTURES)/labels.tsv)
study_of = target/release/airlint study $(firstword $1) $(addprefix --test ,$(wordlist 2,9,$1)) $(STUDY_FLAGS)
# The tables that study-tables exports from them, in that order.
STUDY_TABLES = $(addprefix target/study/,$(wordlist 1,$(words $(STUDY)),study.csv check.csv unseen.csv lab.csv public.csv))

study: build
	$(call study_of,$(STUDY)) --out target/study/captures

study-tables: build setup-test
	$(LAB_PYTHON) -m wifilab.export $(join $(STUDY),$(addprefix =,$(STUDY_TABLES)))
	$(call study_of,$(STUDY_TABLES)) --out target/study/tables
