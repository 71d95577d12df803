// SPDX-License-Identifier: GPL-2.0
/* Regions over a dma-buf, which udmabuf makes of a memfd. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>

#include "end.h"

#define SIZE	(2 * MIB)
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

/* @e's buffer becomes the memory of the returned dma-buf. */
static int export_buffer(struct end *e, int flags)
{
	struct udmabuf_create create = { .size = SIZE };
	int device = open("/dev/udmabuf", O_RDWR), fd;

	if (device < 0)
		skip("this kernel has no udmabuf");
	create.memfd = memfd_create("dmabuf", MFD_ALLOW_SEALING | flags);
	OK(ftruncate(create.memfd, SIZE));
	OK(fcntl(create.memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	end_map(e, map(SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, create.memfd), SIZE);
	fd = ioctl(device, UDMABUF_CREATE, &create);
	CHECK(fd >= 0);
	return fd;
}

static struct ibv_mr *part_of(struct end *e, int fd, size_t offset, size_t len)
{
	return ibv_reg_dmabuf_mr(e->pd, offset, len, (u64)e->buf + offset, fd, ACCESS);
}

static void traffic(void)
{
	struct end *a = PAIR(), *b = a->peer;
	int ours = export_buffer(a, 0), theirs = export_buffer(b, 0);
	struct ibv_mr *local = MUST(part_of(a, ours, 0, SIZE));
	struct ibv_mr *remote = MUST(part_of(b, theirs, 3 * PAGE + 8, MIB));
	struct op op = { WRITE, MIB, 77, 3 * PAGE + 8, .lkey = local->lkey, .rkey = remote->rkey };

	/* The regions keep the memory. */
	OK(close(ours));
	OK(close(theirs));
	run(a, &op);
	op.opcode = READ;
	run(a, &op);
	RUN(a, FETCH_ADD, 8, 0, MIB, .lkey = local->lkey, .rkey = remote->rkey, .compare_add = 1);
	op.opcode = WRITE;
	op.remote++;
	fails(a, IBV_WC_REM_ACCESS_ERR, &op);
	OK(ibv_dereg_mr(local));
	OK(ibv_dereg_mr(remote));
}

/* A kernel that cannot map such a buffer rightly must refuse it. */
static void huge_pages(void)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_mr *mr;

	if (!proc_value("/proc/meminfo", "HugePages_Free:"))
		skip("needs a free huge page");
	mr = part_of(b, export_buffer(b, MFD_HUGETLB), 0, SIZE);
	if (mr)
		RUN(a, WRITE, 20000, 0, MIB, .rkey = mr->rkey);
	else
		EQ(errno, EOPNOTSUPP);
}

static void refusals(void)
{
	struct end *a = PAIR();
	struct ibv_mr *mr;
	int fd;

	/* UCX takes this error for support. */
	REFUSED(part_of(a, -1, 0, PAGE), EBADF);
	REFUSED(part_of(a, STDIN_FILENO, 0, PAGE), EINVAL);
	fd = export_buffer(a, 0);
	REFUSED(part_of(a, fd, PAGE, SIZE), EINVAL);
	REFUSED(part_of(a, fd, 0, 0), EINVAL);
	mr = MUST(part_of(a, fd, 0, SIZE));
	CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
}

const struct test dmabuf_tests[] = {
	{ "traffic", traffic, RC | DC | MLX5 },
	{ "huge_pages", huge_pages, RC | MLX5 },
	{ "refusals", refusals, RC | MLX5 },
	{}
};
