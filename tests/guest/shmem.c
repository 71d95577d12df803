// SPDX-License-Identifier: GPL-2.0
/* An OpenSHMEM job for two processes that checks every value it receives. */
#include <shmem.h>
#include <stdio.h>

#define COUNT	4096
#define ADDS	50

static long mine[COUNT], window[COUNT], flag, wide;
static int narrow;

static void expect(const char *what, long got, long wanted)
{
	if (got == wanted)
		return;
	fprintf(stderr, "rank %d: %s is %ld, not %ld\n", shmem_my_pe(), what, got, wanted);
	shmem_global_exit(1);
}

int main(void)
{
	int rank, other;

	shmem_init();
	rank = shmem_my_pe();
	other = !rank;
	for (int i = 0; i < COUNT; i++)
		mine[i] = rank * COUNT + i;

	/* The fence orders the flag after the data. */
	shmem_long_put(window, mine, COUNT, other);
	shmem_fence();
	shmem_long_p(&flag, 1, other);
	shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
	for (int i = 0; i < COUNT; i++)
		expect("a put", window[i], other * COUNT + i);
	shmem_barrier_all();
	expect("a get", shmem_long_g(&window[COUNT - 1], other), mine[COUNT - 1]);

	for (int i = 0; i < ADDS; i++) {
		expect("an add of 8 bytes", shmem_long_atomic_fetch_add(&wide, 3, other), 3 * i);
		expect("an add of 4 bytes", shmem_int_atomic_fetch_add(&narrow, -1, other), -i);
	}
	expect("a compare", shmem_int_atomic_compare_swap(&narrow, -ADDS, 7, other), -ADDS);
	expect("a swap", shmem_long_atomic_swap(&wide, 9, other), 3 * ADDS);
	shmem_barrier_all();
	expect("the two words", wide * 10 + narrow, 97);

	printf("rank %d: all correct\n", rank);
	shmem_finalize();
	return 0;
}
