// SPDX-License-Identifier: GPL-2.0
/* Stated limits can be reached and not passed, and a cgroup pays for what it creates. */
#include <fcntl.h>
#include <sched.h>
#include <arpa/inet.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "end.h"

#define CHARGED_QPS	64
/* The adapter's copy of this many requests alone takes 64 bytes for each. */
#define CHARGED_DEPTH	256

/* Make objects until refused, which must be within @slack of @most: the kernel has a few too. */
static void *fill(void *(*make)(struct end *a), struct end *a, int most, int slack)
{
	void *object, *last = NULL;
	int count = 0;

	while (count <= most && (object = make(a))) {
		last = object;
		count++;
	}
	step("%d of %d", count, most);
	EQ(errno, ENOMEM);
	CHECK(count <= most && count > most - slack);
	return last;
}

static void *make_pd(struct end *a)
{
	return ibv_alloc_pd(a->host->ctx);
}

static void *make_mr(struct end *a)
{
	return ibv_reg_mr(a->pd, a->buf, PAGE, FULL_ACCESS);
}

static void *make_cq(struct end *a)
{
	return ibv_create_cq(a->host->ctx, 1, NULL, NULL, 0);
}

static void *make_srq(struct end *a)
{
	return ibv_create_srq(a->pd, &(struct ibv_srq_init_attr) { .attr = { 1, 1 } });
}

static void *make_qp(struct end *a)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = a->cq, .recv_cq = a->cq, .cap = { 1, 0, 1 }, .qp_type = IBV_QPT_RC,
	};

	return ibv_create_qp(a->pd, &attr);
}

/* And then, full again, the adapter still carries traffic. */
static void takes_one_more(void *(*make)(struct end *a), struct end *a)
{
	MUST(make(a));
	RUN(a, WRITE, 100);
}

static void domains(void)
{
	struct end *a = INITIATOR();

	/* This host has one already. */
	OK(ibv_dealloc_pd(fill(make_pd, a, a->host->attr.max_pd - 1, 7)));
	a = INITIATOR(.pd = MUST(make_pd(a)));
	RUN(join(a, end_clone(a)), WRITE, 100, 0, PAGE);
}

static void regions(void)
{
	struct end *a = PAIR();

	OK(ibv_dereg_mr(fill(make_mr, a, a->host->attr.max_mr, 16)));
	takes_one_more(make_mr, a);
}

static void cqs(void)
{
	struct end *a = PAIR();

	OK(ibv_destroy_cq(fill(make_cq, a, a->host->attr.max_cq, 16)));
	takes_one_more(make_cq, a);
}

static void srqs(void)
{
	struct end *a = PAIR();

	OK(ibv_destroy_srq(fill(make_srq, a, a->host->attr.max_srq, 16)));
	takes_one_more(make_srq, a);
}

static void qps(void)
{
	struct end *a = PAIR();

	OK(ibv_destroy_qp(fill(make_qp, a, a->host->attr.max_qp, 16)));
	takes_one_more(make_qp, a);
}

static void doorbell_pages(void)
{
	struct ibv_context *other = MUST(ibv_open_device(host(0)->device));
	struct mlx5dv_devx_uar *uar;
	int pages = 0;
	u32 last = 0;

	/* The library hands out several registers of a page in a row. */
	while (pages <= 1024 && (uar = mlx5dv_devx_alloc_uar(other, MLX5DV_UAR_ALLOC_TYPE_BF))) {
		pages += uar->page_id != last;
		last = uar->page_id;
	}
	EQ(errno, ENOMEM);
	/* It keeps a few for itself. */
	step("%d pages", pages);
	CHECK(pages <= 1024 && pages > 1024 - 16);
	MUST(mlx5dv_devx_alloc_uar(host(0)->ctx, MLX5DV_UAR_ALLOC_TYPE_BF));
}

static union ibv_gid group_number(const struct host *h, u16 n)
{
	union ibv_gid group;

	inet_pton(AF_INET6, is_ipv4(&h->gid) ? "::ffff:239.1.0.0" : "ff0e::1:0", &group);
	group.raw[14] = n >> 8;
	group.raw[15] = n;
	return group;
}

static void groups(void)
{
	struct end *a = PAIR();
	union ibv_gid group;

	for (int n = 0; n < a->host->attr.max_mcast_grp; n++) {
		group = group_number(a->host, n);
		OK(ibv_attach_mcast(a->qp, &group, 0));
	}
	group = group_number(a->host, a->host->attr.max_mcast_grp);
	EQ(ibv_attach_mcast(a->qp, &group, 0), ENOMEM);
	group = group_number(a->host, 0);
	OK(ibv_detach_mcast(a->qp, &group, 0));
	group = group_number(a->host, a->host->attr.max_mcast_grp);
	OK(ibv_attach_mcast(a->qp, &group, 0));
}

static void group_members(void)
{
	struct end *a = INITIATOR(.depth = 1), *extra = end_clone(a);
	union ibv_gid group = group_number(a->host, 1);

	for (int n = 0; n < a->host->attr.max_mcast_qp_attach; n++)
		OK(ibv_attach_mcast((n ? end_clone(a) : a)->qp, &group, 0));
	EQ(ibv_attach_mcast(extra->qp, &group, 0), ENOMEM);
	OK(ibv_detach_mcast(a->qp, &group, 0));
	OK(ibv_attach_mcast(extra->qp, &group, 0));
}

static void device_memory(void)
{
	struct ibv_context *ctx = host(0)->ctx;
	struct ibv_alloc_dm_attr attr = {};
	struct ibv_device_attr_ex device;
	struct ibv_dm *dm;

	OK(ibv_query_device_ex(ctx, NULL, &device));
	attr.length = device.max_dm_size + PAGE;
	CHECK(!ibv_alloc_dm(ctx, &attr));
	attr.length = device.max_dm_size;
	for (int round = 0; round < 2; round++) {
		dm = MUST(ibv_alloc_dm(ctx, &attr));
		OK(ibv_free_dm(dm));
	}
}

static bool put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

/* Move to a new cgroup, whose files are then in the current directory. */
static void enter_cgroup(const char *controller)
{
	char name[] = "verbs-XXXXXX";

	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	if (mount("none", "/sys/fs", "cgroup2", 0, NULL) ||
	    !put("/sys/fs/cgroup.subtree_control", controller))
		skip("this kernel lacks the cgroup controller");
	OK(chdir("/sys/fs"));
	OK(chdir(MUST(mkdtemp(name))));
	CHECK(put("cgroup.procs", "0"));
}

static void leave_cgroup(void)
{
	CHECK(put("../cgroup.procs", "0"));
	OK(rmdir(MUST(getcwd(NULL, 0))));
}

/* Whether the cgroup's kernel memory comes to lie in this range; its figures lag. */
static bool charged(u64 least, u64 most)
{
	u64 since = now(), bytes;

	do {
		bytes = proc_value("memory.stat", "kernel ");
		step("%llu bytes, for %llu to %llu", bytes, least, most);
	} while ((bytes < least || bytes > most) && waiting(since, PATIENCE));
	return bytes >= least && bytes <= most;
}

static void memory_cgroup(void)
{
	struct end *a = INITIATOR(.depth = CHARGED_DEPTH), *clones[CHARGED_QPS];
	u64 copies = CHARGED_QPS * CHARGED_DEPTH * MLX5_SEND_WQE_BB;

	enter_cgroup("+memory");
	CHECK(charged(0, copies / 2));
	for (int i = 0; i < CHARGED_QPS; i++)
		clones[i] = end_clone(a);
	CHECK(charged(copies, 4 * copies));
	for (int i = 0; i < CHARGED_QPS; i++)
		OK(ibv_destroy_qp(clones[i]->qp));
	CHECK(charged(0, copies / 2));
	leave_cgroup();
}

static void rdma_cgroup(void)
{
	struct ibv_context *ctx = host(0)->ctx;
	struct ibv_pd *pd;
	char line[128];

	enter_cgroup("+rdma");
	snprintf(line, sizeof(line), "%s hca_handle=0 hca_object=1", host(0)->name);
	CHECK(put("rdma.max", line));
	CHECK(!ibv_open_device(host(0)->device));
	pd = MUST(ibv_alloc_pd(ctx));
	REFUSED(ibv_create_cq(ctx, 1, NULL, NULL, 0), EAGAIN);
	OK(ibv_dealloc_pd(pd));
	OK(ibv_destroy_cq(MUST(ibv_create_cq(ctx, 1, NULL, NULL, 0))));
	/* Linux 6.12 corrupts a list if a cgroup is removed with a limit on a device. */
	snprintf(line, sizeof(line), "%s hca_handle=max hca_object=max", host(0)->name);
	CHECK(put("rdma.max", line));
	leave_cgroup();
}

const struct test limit_tests[] = {
	{ "domains", domains, RC | MLX5 | SLOW },
	{ "regions", regions, RC | MLX5 | NAMED },
	{ "cqs", cqs, RC | MLX5 | NAMED },
	{ "srqs", srqs, RC | MLX5 | NAMED },
	{ "qps", qps, RC | MLX5 | NAMED },
	{ "doorbell_pages", doorbell_pages, RC | MLX5 | SLOW },
	{ "groups", groups, UD | MLX5 | SLOW },
	{ "group_members", group_members, UD | MLX5 },
	{ "device_memory", device_memory, RC | MLX5 },
	{ "memory_cgroup", memory_cgroup, RC | MLX5 },
	{ "rdma_cgroup", rdma_cgroup, RC | MLX5 },
	{}
};
