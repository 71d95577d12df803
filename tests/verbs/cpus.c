// SPDX-License-Identifier: GPL-2.0
/* Traffic from many threads and contexts at once, for the suites that vary the CPUs. */
#include <pthread.h>

#include "end.h"

#define RANKS		8
#define BULK		(24 * KIB)

/* A thread, with contexts of its own, and a flow to each rank */
struct rank {
	struct host from, to;
	struct end *flows[RANKS];
	pthread_t thread;
	u32 rounds;
};

static void open_own(struct host *own, const struct host *shared)
{
	*own = *shared;
	host_enter(own);
	own->ctx = MUST(ibv_open_device(own->device));
	own->pd = MUST(ibv_alloc_pd(own->ctx));
}

/* Every flow has its requests in flight at once. Now and then the doorbell page falls asleep. */
static void *exchange(void *arg)
{
	struct rank *rank = arg;
	u64 since = now();

	do {
		u32 len = rank->rounds % 2 ? BULK : 64;

		for (int i = 0; i < RANKS; i++) {
			refill(rank->flows[i], 0, len);
			START(rank->flows[i], WRITE, len);
			START(rank->flows[i], FETCH_ADD, 8, BULK, BULK, .compare_add = 1);
			START(rank->flows[i], READ, 1500, BULK + 8, 0);
		}
		for (int i = 0; i < RANKS; i++) {
			for (int done = 0; done < 3; done++)
				DONE(rank->flows[i], 0);
			SAME(rank->flows[i]);
			SAME(rank->flows[i]->peer);
		}
		if (++rank->rounds % 8 == 0)
			usleep(random_below(5000));
	} while (rank->rounds < 4 || now() - since < duration * SECOND);
	return NULL;
}

static void all_to_all(void)
{
	static struct rank ranks[RANKS];
	u32 rounds = 0;

	for (int i = 0; i < RANKS; i++) {
		open_own(&ranks[i].from, &hosts[0]);
		open_own(&ranks[i].to, &hosts[1]);
	}
	/* A guest with more vCPUs than its host has cores stops each for a long time. */
	for (int i = 0; i < RANKS; i++)
		for (int j = 0; j < RANKS; j++)
			ranks[i].flows[j] =
				join(end_new(&ranks[i].from, OPTS(.timeout = 19)),
				     end_new(&ranks[j].to, OPTS(.target = true, .timeout = 19)));

	for (int i = 0; i < RANKS; i++)
		OK(pthread_create(&ranks[i].thread, NULL, exchange, &ranks[i]));
	for (int i = 0; i < RANKS; i++) {
		OK(pthread_join(ranks[i].thread, NULL));
		rounds += ranks[i].rounds;
	}
	printf("# %u rounds\n", rounds);
}

const struct test cpus_tests[] = {
	{ "all_to_all", all_to_all, RC | NAMED },
	{}
};
