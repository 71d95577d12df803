// SPDX-License-Identifier: GPL-2.0
/* An MPI job for pairs of ranks that checks every value it receives. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Large enough for UCX to change from eager sends to rendezvous. */
#define MAX_COUNT	65536
#define ADDS		50

static long mine[MAX_COUNT], theirs[MAX_COUNT];
static int rank, other, size;

static long pattern(int owner, int i)
{
	return (owner + 1) * 1000003L + i * 7L;
}

static void expect(const char *what, int i, long got, long wanted)
{
	if (got == wanted)
		return;
	fprintf(stderr, "rank %d: %s[%d] is %ld, not %ld\n", rank, what, i, got, wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Clears what it has checked, so that a later step cannot pass on stale data. */
static void expect_from(const char *what, long *data, int count, int owner)
{
	for (int i = 0; i < count; i++) {
		expect(what, i, data[i], pattern(owner, i));
		data[i] = 0;
	}
}

static void point_to_point(int count)
{
	MPI_Sendrecv(mine, count, MPI_LONG, other, 0, theirs, count, MPI_LONG, other, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	expect_from("sendrecv", theirs, count, other);
}

static void allreduce(int count)
{
	MPI_Allreduce(mine, theirs, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		expect("allreduce", i, theirs[i],
		       (pattern(0, i) + pattern(size - 1, i)) * size / 2);
}

static void one_sided(void)
{
	long *window, one = 1, old;
	MPI_Win win;

	MPI_Win_allocate(sizeof(mine), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window, &win);
	MPI_Win_fence(0, win);
	MPI_Put(mine, MAX_COUNT, MPI_LONG, other, 0, MAX_COUNT, MPI_LONG, win);
	MPI_Win_fence(0, win);
	MPI_Get(theirs, MAX_COUNT, MPI_LONG, other, 0, MAX_COUNT, MPI_LONG, win);
	MPI_Win_fence(0, win);
	expect_from("put", window, MAX_COUNT, other);
	expect_from("get", theirs, MAX_COUNT, rank);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

	MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
	for (int i = 0; i < ADDS; i++) {
		MPI_Fetch_and_op(&one, &old, MPI_LONG, other, 0, MPI_SUM, win);
		MPI_Win_flush(other, win);
		expect("fetch-and-add", i, old, i);
	}
	MPI_Win_unlock(other, win);
	MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	int length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Get_processor_name(host, &length);
	expect("ranks without a partner", 0, size % 2, 0);
	other = rank ^ 1;
	for (int i = 0; i < MAX_COUNT; i++)
		mine[i] = pattern(rank, i);

	for (int count = 1; count <= MAX_COUNT; count *= 16) {
		point_to_point(count);
		allreduce(count);
	}
	one_sided();

	printf("rank %d: all correct on %s\n", rank, host);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
