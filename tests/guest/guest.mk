# SPDX-License-Identifier: GPL-2.0
# The scenarios that run stock programs.

TEST += link rc dc rxe cm smoke@6.1
TEST_LONG += transports cycles pyverbs networks teardown storage ucx mpi rc@6.1
TEST_DEBUG += smoke teardown
PROGRAMS += build/tests/mpi

build/tests/mpi: tests/guest/mpi.c
	@mkdir -p $(@D)
	mpicc -O2 -Wall -Werror -o $@ $<
