# shellcheck shell=bash
# Shared by the tests of `callblame run --perf`.
# shellcheck disable=SC2034 # for run.bash

load run
ROUTE=--perf

setup() {
	needs_root "probes"
	start_test
	# Keeps copies of the test programs out of ~/.debug.
	export HOME=$PWD
}
