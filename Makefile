# SPDX-License-Identifier: GPL-2.0
# Entry points. Kbuild describes the modules; "make help" lists the targets.

KDIR ?= /lib/modules/$(shell uname -r)/build
MAKEFLAGS += --no-print-directory
.DEFAULT_GOAL := modules

# Unless it is told otherwise, a kernel names the compiler that it was built with.
ifeq ($(origin CC),command line)
export MODULE_CC := $(CC)
endif

# Files named tests/*/*.mk and scripts/*/*.mk add to these:
#   PROGRAMS                      files to build before any test or guest starts
#   TEST, TEST_LONG, TEST_DEBUG   suites, as scripts/lab/run-tests names them
#   TEST_WIDE                     those that CI has no time for
#   RUN_name                      the command of a suite that runs outside a guest
# A "## text" after a rule's prerequisites is its line in "make help".
PROGRAMS :=
TEST :=
TEST_LONG :=
TEST_DEBUG :=
TEST_WIDE :=
-include $(sort $(wildcard scripts/*/*.mk))
-include drivers/infiniband/sw/myna/card/card.mk $(sort $(wildcard tests/*/*.mk))
export $(filter RUN_%,$(.VARIABLES))

.PHONY: modules demo shell test test-long test-wide test-debug soak test-conda kunit lint
.PHONY: programs clean help

modules: ## build the modules for the running kernel, or for KDIR=/lib/modules/REL/build
	@scripts/build/packages build
	@dir=$$(scripts/build/build-modules '$(KDIR)') && ls "$$dir"/myna_*.ko | grep -E '_(ib|mlx5|nic)\.ko'

demo: tool ## boot a guest and show myna at work
	@echo 'myna: building the modules and booting a guest'
	@scripts/lab/guest -- scripts/lab/demo

shell: ## a prompt in that guest, or run CMD='...' there
	@scripts/lab/guest --timeout 0 $(if $(value CMD),,--tty) -- \
		scripts/lab/guest-shell "$$GUEST_COMMAND"
shell: export GUEST_COMMAND := $(value CMD)
unexport CMD

test: programs ## the quick suites, or SUITE='NAME...'; KERNEL=6.1|6.12|host|debug picks the guest
	@scripts/lab/run-tests $(or $(SUITE),$(TEST))

test-long: programs ## the slow suites: storage, MPI, networks, teardown
	@scripts/lab/run-tests $(or $(SUITE),$(TEST_LONG))

test-wide: programs ## what CI has no time for: every network, the slow verbs cases, packaging
	@scripts/lab/run-tests $(or $(SUITE),$(TEST_WIDE))

test-debug: programs ## a short pass under KASAN, lockdep and kmemleak
	@KERNEL=debug scripts/lab/run-tests $(or $(SUITE),$(TEST_DEBUG)) kmemleak

soak: programs ## half an hour of traffic and faults, or MINUTES=N
	@scripts/lab/run-tests soak

test-conda: programs ## conda-forge's current rdma-core, UCX and MPI on myna
	@$(MAKE) -s $(addprefix build/conda/,openmpi mpich shmem)
	@scripts/lab/run-tests $(or $(SUITE),conda)

kunit: ## the KUnit suites, on a debug kernel that is built once
	@KERNEL=debug scripts/lab/run-tests kunit

lint: ## sparse, W=1, layers, checkpatch, shellcheck, flake8 and mypy, or CHECKS='NAME...'
	@scripts/build/lint $(CHECKS)

# Compilers and libraries must be there before the first program is built.
programs:
	@scripts/build/packages guest test
	@$(if $(PROGRAMS),$(MAKE) -s -j$(shell nproc) $(PROGRAMS))

clean: ## remove build/; kernels stay in the cache
	rm -rf build

help: ## this list
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' $(MAKEFILE_LIST) | expand -t 15
