// SPDX-License-Identifier: GPL-2.0
/* An adapter over time: idle, woken, worked for long, and taken away. */
#include <signal.h>
#include <sys/wait.h>

#include "end.h"

/* The time that all CPUs have spent on anything but waiting, in clock ticks. */
static u64 busy_ticks(void)
{
	FILE *stat = MUST(fopen("/proc/stat", "r"));
	u64 user, nice, system, irq, softirq;

	EQ(fscanf(stat, "cpu %llu %llu %llu %*u %*u %llu %llu", &user, &nice, &system, &irq,
		  &softirq), 5);
	fclose(stat);
	return user + nice + system + irq + softirq;
}

/* A poller would show as busy time, and a fast timer as interrupts. */
static void idle(void)
{
	struct end *a = PAIR(), *dc = PAIR(.transport = DC);
	u64 ticks, interrupts;

	RUN(a, SEND, 100);
	RUN(dc, SEND, 100);
	post_recv(a->peer, 0, 0, 100);
	OK(ibv_req_notify_cq(a->peer->cq, 0));

	/* The kernel may still be clearing up after an earlier case. */
	for (int tries = 20; tries; tries--) {
		ticks = busy_ticks();
		interrupts = proc_value("/proc/stat", "intr");
		usleep(500000);
		ticks = busy_ticks() - ticks;
		interrupts = proc_value("/proc/stat", "intr") - interrupts;
		step("%llu ticks and %llu interrupts in half a second", ticks, interrupts);
		if (ticks <= 2 && interrupts < 100)
			break;
		CHECK(tries > 1);
	}
	RUN(a, WRITE, 100);
}

/* Doorbells land at every moment of the adapter's falling asleep. */
static void wake_after(int rounds)
{
	struct end *a = PAIR(.size = PAGE);

	for (int i = 0; i < rounds; i++) {
		u32 pause = random_below(16 * MS) >> random_below(10);

		step("round %d, after %u ns", i, pause);
		for (u64 since = now(); waiting(since, pause);)
			;
		RUN(a, WRITE, 8);
	}
}

static void wakes(void)
{
	wake_after(200);
}

static void wakes_long(void)
{
	wake_after(2000);
}

static void flood(struct end *a)
{
	for (int i = 0; i < 64; i++)
		POST(a, i & 1 ? READ : WRITE, a->size);
	DONE(a, 0);
}

static void flood_and_die(void *arg)
{
	flood(PAIR(.size = 256 * KIB, .depth = 64));
	raise(SIGKILL);
}

static void killed_under_traffic(void)
{
	u64 objects = resource_count(&hosts[0]) + resource_count(&hosts[1]);
	int status;

	CHECK(waitpid(spawn_unprivileged(flood_and_die, NULL, 4 * MIB), &status, 0) > 0);
	EQ(status, SIGKILL);
	EQ(resource_count(&hosts[0]) + resource_count(&hosts[1]), objects);
	RUN(PAIR(), WRITE, 100);
}

static void link_deleted(void)
{
	struct end *a = PAIR(.size = 256 * KIB, .depth = 128), *b = a->peer;
	struct mlx5dv_qp rings = rings_of(a);
	struct host *h = a->host;
	char command[128];

	snprintf(command, sizeof(command), "rdma link delete %s", h->name);
	flood(a);
	host_enter(h);
	/* It must not wait for this process. */
	OK(system(command));
	expect_event(h, IBV_EVENT_DEVICE_FATAL, NULL);

	/* The doorbell page is still mapped, and nothing is behind it. */
	refill(a, 0, a->size);
	ring_doorbell(&rings, 100);
	CHECK(!ibv_alloc_pd(h->ctx));
	usleep(QUIET / 1000);
	SAME(a);
	end_free(a);
	end_free(b);
	OK(ibv_dealloc_pd(h->pd));
	OK(ibv_close_device(h->ctx));
}

/* Connections of each reliable kind come, work, fail, recover and go, for -t seconds. */
static void soak(void)
{
	static const int transports[] = { RC, DC, XRC };
	u64 objects, start = now(), rounds = 0;

	host(0);
	objects = resource_count(host(1));
	do {
		struct end *a;

		transport = transports[hosts[0].mlx5 && hosts[1].mlx5 ? rounds % 3 : 0];
		step("round %llu, transport %#x", rounds, transport);
		a = PAIR(.size = PAGE << random_below(7), .depth = 1 + random_below(32),
			 .use_srq = random_below(2), .psn = random_below(1 << 24), .timeout = 15,
			 .mtu = IBV_MTU_256 + random_below(3));
		for (int i = random_below(200); i; i--) {
			run_random(a);
			if (random_below(100))
				continue;
			FAILS(a, IBV_WC_LOC_PROT_ERR, WRITE, 8, .lkey = 0xbad);
			rejoin(a);
		}
		/* Go with work in flight. */
		POST(a, READ, a->size);
		pair_free(a);
		rounds++;
	} while (now() - start < duration * SECOND);
	printf("# %llu connections\n", rounds);
	EQ(resource_count(host(1)), objects);
}

const struct test life_tests[] = {
	{ "idle", idle, RC | MLX5 },
	{ "wakes", wakes, RC },
	{ "wakes_long", wakes_long, RC | SLOW },
	{ "killed_under_traffic", killed_under_traffic, RC | DC },
	{ "link_deleted", link_deleted, RC | DC | MLX5 | NAMED },
	{ "soak", soak, RC | NAMED },
	{}
};
