# SPDX-License-Identifier: GPL-2.0
# The scenarios that run stock programs.

TEST += link rc dc rxe cm odp smoke@6.1
TEST_LONG += transports pyverbs-short networks-short teardown faults storage ucx mpi
TEST_LONG += paths tools sockets cpus
TEST_WIDE += cycles pyverbs networks odp-long rc@6.1 cpus-wide locks@debug
TEST_DEBUG += smoke teardown faults odp
PROGRAMS += build/tests/sockets
PROGRAMS += build/tests/mpi build/tests/ucp build/tests/faults build/tests/add-link build/rdma-core

build/tests/mpi: tests/guest/mpi.c
	@mkdir -p $(@D)
	mpicc -O2 -Wall -Werror -o $@ $<

build/tests/sockets: tests/guest/sockets.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Werror -o $@ $< -lmnl

build/tests/ucp: tests/guest/ucp.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Werror -o $@ $< -lucp -lucs

# $(call conda_program,ENVIRONMENT,LIBRARIES). conda's wrappers would want its compiler.
conda_program = env=$$(scripts/lab/conda-env)/$1 && mkdir -p $(@D) && \
	$(CC) -O2 -Wall -Werror -I$$env/include -o $@ $< -L$$env/lib -Wl,-rpath,$$env/lib $2

build/conda/openmpi build/conda/mpich: tests/guest/mpi.c
	$(call conda_program,$(@F),-lmpi)

build/conda/shmem: tests/guest/shmem.c
	$(call conda_program,openmpi,-loshmem)

build/tests/faults: tests/guest/faults.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Werror -Wl,-z,now -o $@ $< -libverbs -lmlx5

build/tests/add-link: tests/guest/add-link.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Werror -Wl,-z,now -o $@ $< -lmnl

# Debian ships rdma-core's tests gzipped. Compiling them here spares the emulated CPU.
build/rdma-core:
	rm -rf $@.part && mkdir -p $@.part
	bash -c '. scripts/lib.sh; uses_apt || UNPACKED=; \
		cp -r "$$UNPACKED/usr/share/doc/rdma-core/tests" $@.part'
	find $@.part -name '*.gz' -exec gunzip {} +
	/usr/bin/python3 -m compileall -q $@.part
	mv $@.part $@

RELEASE := bd55851

.PHONY: soak-odp test-paths test-released
soak-odp: programs ## pages taken away under traffic, on the debug kernel, for MINUTES=10
	@KERNEL=debug scripts/lab/run-tests odp-soak

test-paths: programs ## rates on slow and long paths, beside rxe and TCP; the boot rule under systemd
	@scripts/build/packages bench systemd
	@scripts/lab/run-tests paths-wide systemd

test-released: programs ## RC and DC under loss against the first release's modules
	@if git cat-file -e $(RELEASE) 2>/dev/null; then \
		[ -d build/released ] || { mkdir -p build/released.part && \
			git archive $(RELEASE) | tar -xC build/released.part && \
			mv build/released.part build/released; } && \
		bash -c '. scripts/lib.sh; build/released/scripts/build-modules \
			"$$(scripts/lab/kernel "$$(default_kernel)")/modules/build"' >/dev/null && \
		scripts/lab/run-tests released; \
	else \
		echo 'ok 1 - released # SKIP git has no commit $(RELEASE)'; \
	fi
