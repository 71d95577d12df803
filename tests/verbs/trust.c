// SPDX-License-Identifier: GPL-2.0
/* An unprivileged process can harm only itself, and pays for what it pins. */
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <sys/wait.h>

#include "end.h"

#define MEMLOCK		(4 * MIB)

static void unprivileged(void (*fn)(void *), void *arg)
{
	CHECK(reaped(spawn_unprivileged(fn, arg, MEMLOCK), 0));
}

static void garble(void *mem, size_t len, int bytes)
{
	while (len && bytes--)
		((u8 *)mem)[random_below(len)] = random_below(256);
}

/* Replay good requests while their rings and doorbell records change underneath. */
static void scribble_on(struct end *a)
{
	struct mlx5dv_cq cqs[] = { ring_of(a->cq), ring_of(a->peer->cq) };
	struct mlx5dv_qp rings = rings_of(a);
	struct mlx5dv_srq srq = {};
	struct mlx5dv_obj obj = { .srq = { a->peer->srq, &srq } };
	struct mlx5dv_qp remote = {};
	u32 blocks;

	if (a->peer->srq)
		OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_SRQ));
	else
		remote = rings_of(a->peer);
	for (int i = 0; i < 16; i++)
		run_random(a);
	for (int i = 0; i < 16; i++)
		post_recv(a->peer, i, 0, a->size / 2);
	blocks = be32toh(rings.dbrec[MLX5_SND_DBR]);

	for (int i = 0; i < 40; i++) {
		ring_doorbell(&rings, random_below(30) ? ++blocks : random_below(~0U));
		garble(rings.sq.buf, rings.sq.wqe_cnt * rings.sq.stride, 2);
		garble(remote.rq.buf, remote.rq.wqe_cnt * remote.rq.stride, 1);
		garble(srq.buf, 16 * srq.stride, 2);
		garble(cqs[i & 1].buf, cqs[i & 1].cqe_cnt * cqs[i & 1].cqe_size, 16);
		if (!random_below(8))
			garble(cqs[i & 1].dbrec, 8, 2);
		if (!random_below(8))
			garble(srq.dbrec ?: remote.dbrec, 8, 2);
		garble(rings.bf.reg, 8, 1);
		if (i % 8 == 7)
			usleep(200);
	}
}

static void scribbler(void *rounds)
{
	for (int round = 0; round < *(int *)rounds; round++) {
		struct end *a = PAIR(.size = 2 * PAGE, .sges = 2, .use_srq = round & 1);

		step("round %d", round);
		scribble_on(a);
		pair_free(a);
	}
	RUN(PAIR(), SEND, 100);
}

static void scribble_for(int rounds)
{
	pid_t child = spawn_unprivileged(scribbler, &rounds, MEMLOCK);
	struct end *bystander = PAIR();

	do {
		run_random(bystander);
		usleep(1000);
	} while (!reaped(child, WNOHANG));
	run_random(bystander);
	expect_no_event(bystander->host);
}

static void scribble(void)
{
	scribble_for(6);
}

static void scribble_long(void)
{
	scribble_for(40);
}

static void try_keys(void *arg)
{
	struct end *owner = arg, *a = PAIR(), *b = a->peer;
	enum ibv_wr_opcode opcodes[] = { WRITE, READ, FETCH_ADD };

	for (enum ibv_wr_opcode *o = opcodes; o < END_OF(opcodes); o++) {
		step("opcode %d", *o);
		FAILS(a, IBV_WC_LOC_PROT_ERR, *o, 8, .lkey = owner->mr->lkey,
		      .lshift = owner->buf - a->buf, .remote = 8);
		rejoin(a);
		FAILS(a, IBV_WC_REM_ACCESS_ERR, *o, 8, .rkey = owner->peer->mr->rkey,
		      .rshift = owner->peer->buf - b->buf, .compare_add = 1);
		rejoin(a);
	}
	if (a->host->mlx5 && transport == RC)
		FAILS(a, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV, .imm = owner->mr->rkey);
}

static void foreign_keys(void)
{
	struct end *owner = PAIR();

	unprivileged(try_keys, owner);
	SAME(owner);
	SAME(owner->peer);
	RUN(owner, READ, 100);
}

static void try_read_only(void *arg)
{
	struct end *a = PAIR(), *b = a->peer;
	u8 *file = arg;
	struct ibv_mr *mr = MUST(ibv_reg_mr(a->pd, file, PAGE, IBV_ACCESS_REMOTE_READ));
	struct ibv_sge sge = { (u64)file, 8, mr->lkey };

	REFUSED(ibv_reg_mr(a->pd, file, PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	REFUSED(ibv_reg_mr(a->pd, file, PAGE, IBV_ACCESS_MW_BIND), EFAULT);
	FAILS(a, IBV_WC_LOC_PROT_ERR, READ, 8, .lkey = mr->lkey, .lshift = file - a->buf);
	rejoin(a);
	FAILS(a, IBV_WC_LOC_PROT_ERR, CMP_SWAP, 8, .lkey = mr->lkey, .lshift = file - a->buf);
	rejoin(a);
	post_recv_sges(a, 1, &sge, 1);
	FAILS(b, IBV_WC_REM_OP_ERR, SEND, 8);
	EXPECT(a, 1, IBV_WC_LOC_PROT_ERR);
	CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
}

static void read_only_mapping(void)
{
	static const u8 zeroes[PAGE];
	int fd = memfd_create("file", 0);
	u8 *file;

	if (on_linux_6_1())
		skip("this kernel's ib_core cannot pin a read-only shared mapping");
	OK(ftruncate(fd, PAGE));
	file = map(PAGE, PROT_READ, MAP_SHARED, fd);
	unprivileged(try_read_only, file);
	OK(memcmp(file, zeroes, PAGE));
}

/* libmlx5 writes to its rings first, so this takes the system call itself. */
static int create_cq_at(void *ring, void *record, u32 cqe_size, u16 doorbell_page)
{
	u64 response[2];
	struct {
		struct ib_uverbs_cmd_hdr hdr;
		u64 core[sizeof(struct ib_uverbs_create_cq) / sizeof(u64)];
		struct mlx5_ib_create_cq driver;
	} cmd = {
		{ IB_USER_VERBS_CMD_CREATE_CQ, sizeof(cmd) / 4, sizeof(response) / 4 },
		.driver = {
			(u64)ring, (u64)record, cqe_size,
			.flags = MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX,
			.uar_page_index = doorbell_page,
		},
	};
	struct ib_uverbs_create_cq core = { (u64)response, .cqe = 15, .comp_channel = -1 };

	memcpy(cmd.core, &core, sizeof(core));
	return write(host(0)->ctx->cmd_fd, &cmd, sizeof(cmd)) < 0 ? errno : 0;
}

static u16 new_doorbell_page(void)
{
	return MUST(mlx5dv_devx_alloc_uar(host(0)->ctx, MLX5DV_UAR_ALLOC_TYPE_BF))->page_id;
}

static void try_rings(void *foreign_page)
{
	u8 *good = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	u8 *read_only = map(PAGE, PROT_READ, MAP_SHARED, -1);
	u16 page = new_doorbell_page();
	u64 pinned;

	OK(create_cq_at(good, good + PAGE, 64, page));
	pinned = proc_value("/proc/self/status", "VmPin:");
	EQ(create_cq_at(read_only, good + PAGE + 64, 64, page), EFAULT);
	EQ(create_cq_at(good, read_only, 64, page), EFAULT);
	EQ(create_cq_at(good, NULL, 64, page), EFAULT);
	EQ(create_cq_at(good, good + 2 * PAGE - 2, 64, page), EINVAL);
	EQ(create_cq_at(good + 1, good + PAGE + 64, 64, page), EINVAL);
	EQ(create_cq_at(good, good + PAGE + 64, 32, page), EINVAL);
	EQ(create_cq_at(good, good + PAGE + 64, 64, *(u16 *)foreign_page), EINVAL);
	EQ(proc_value("/proc/self/status", "VmPin:"), pinned);
}

static void bad_rings(void)
{
	u16 page = new_doorbell_page();

	unprivileged(try_rings, &page);
}

static void exceed_memlock(void *arg)
{
	u8 *mem = map(MEMLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	struct end *a = INITIATOR();
	struct ibv_qp_init_attr qp = { NULL, a->cq, a->cq, NULL, { 8192, 1, 1, 1 }, IBV_QPT_RC };
	struct ibv_srq_init_attr srq = { .attr = { 8191, 1 } };
	struct ibv_mr *most;

	REFUSED(ibv_reg_mr(a->pd, mem, MEMLOCK, FULL_ACCESS), ENOMEM);
	most = MUST(ibv_reg_mr(a->pd, mem, MEMLOCK - 256 * KIB, FULL_ACCESS));
	REFUSED(ibv_create_cq(a->host->ctx, 8191, NULL, NULL, 0), ENOMEM);
	REFUSED(ibv_create_qp(a->pd, &qp), ENOMEM);
	REFUSED(ibv_create_srq(a->pd, &srq), ENOMEM);
	OK(ibv_dereg_mr(most));
	MUST(ibv_create_cq(a->host->ctx, 8191, NULL, NULL, 0));
	MUST(ibv_create_qp(a->pd, &qp));
	MUST(ibv_create_srq(a->pd, &srq));
}

static void memlock(void)
{
	unprivileged(exceed_memlock, NULL);
}

/* Others retry for ever at the shortest interval, on the same doorbell page. */
static void no_starving_by_retries(void)
{
	struct end *stuck = PAIR(.rnr_timer = 1), *a = PAIR();

	for (int i = 0; i < 8; i++)
		POST(join(end_clone(stuck), end_clone(stuck->peer)), SEND, 8 * KIB);
	for (int i = 0; i < 30; i++)
		run_random(a);
	NOTHING(stuck);
}

/* A short request overtakes a queue of long ones that was there first. */
static void no_starving_by_bulk(void)
{
	struct end *bulk = PAIR(.size = MIB, .depth = 1024), *a = PAIR();

	for (int i = 0; i < 1024; i++)
		POST(bulk, WRITE, MIB, .unsignaled = i != 1023);
	for (int i = 0; i < 5; i++)
		RUN(a, WRITE, 8);
	NOTHING(bulk);
}

const struct test trust_tests[] = {
	{ "scribble", scribble, RC | UD | DC | MLX5 },
	{ "scribble_long", scribble_long, RC | UC | UD | XRC | DC | MLX5 | SLOW },
	{ "foreign_keys", foreign_keys, RC | DC },
	{ "read_only_mapping", read_only_mapping, RC },
	{ "bad_rings", bad_rings, RC | MLX5 },
	{ "memlock", memlock, RC | MLX5 },
	{ "no_starving_by_retries", no_starving_by_retries, RC | DC },
	{ "no_starving_by_bulk", no_starving_by_bulk, RC },
	{}
};
