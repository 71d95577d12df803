# SPDX-License-Identifier: GPL-2.0
# myna-lab, as its users meet it.

TEST += lab
RUN_lab := tests/lab/lab.sh
RUN_lab_wide := tests/lab/wide.sh

.PHONY: test-lab test-kernels
test-lab: programs ## myna-lab in full: each device, eight hosts, and MPI on four
	@$(MAKE) -s $(addprefix build/conda/,openmpi mpich)
	@scripts/lab/run-tests lab lab_wide

test-kernels: programs ## build for and smoke-test each kernel whose headers Debian's archive has
	@scripts/lab/run-tests $$(scripts/lab/kernel list | sed 's/^/smoke@/')
