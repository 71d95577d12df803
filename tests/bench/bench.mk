# SPDX-License-Identifier: GPL-2.0
# The benchmarks.

.PHONY: bench
bench: ## myna beside rxe; ROWS='PATTERN...' (or ROWS=list), RUNS=5, OFFLOADS=1, HOSTS='SSH,IF [SSH,IF]'
	@scripts/build/packages bench
	@$(MAKE) -s build/bench-load
	@/usr/bin/python3 -B tests/bench --runs '$(or $(RUNS),5)' --rows '$(ROWS)' --hosts '$(HOSTS)' \
		$(if $(OFFLOADS),--offloads)

build/bench-load: tests/bench/load.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -D_GNU_SOURCE -o $@ $< -libverbs -lmlx5 -lm
