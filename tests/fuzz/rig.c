// SPDX-License-Identifier: GPL-2.0
/* The adapter that the fuzz targets work on, and the ordinary steps of their programs. */
#include "fuzz.h"

#define MEMORY		(32 * KIB)
#define CLOSED_MEMORY	(4 * KIB)
#define CLOSED_BYTE	0x5a
#define TRUSTED_MEMORY	(256 * KIB)
#define MAX_STEPS	100
#define MAX_EVENTS	40	/* for each step, since a QP may retry for ever */

struct rig rig;

static const union ib_gid group = { { 0xff, 0x0e, [15] = 1 } };

static unsigned int take_index(void)
{
	return take8() % NUM_QPS;
}

struct qp *take_qp(void)
{
	return rig.qps[take_index()];
}

static u32 take_key(void)
{
	u8 choice = take8();

	if (choice == U8_MAX)
		return take16();
	return choice < 160 ? rig.mr->key : rig.keys[choice % ARRAY_SIZE(rig.keys)];
}

static struct sge take_sge(void)
{
	struct sge sge = { .key = take_key() };
	u16 offset = take8() * 8;

	sge.len = take16();
	sge.len >>= sge.len % 16;
	sge.addr = rig.mr->iova + offset;
	for (u32 i = 0; i < ARRAY_SIZE(rig.closed); i++)
		if (sge.key == rig.closed[i]->key)
			sge.addr = rig.closed[i]->iova + offset;
	return sge;
}

static u32 take_umr(struct qp *qp, u8 *wqe, u8 flags)
{
	unsigned int kind = flags % 4;
	struct umr umr = { .key = rig.keys[2 + kind], .type2 = kind == 1, .fast = kind == 2 };

	if (kind == 3)
		umr.key = take_key();
	umr.access = take8();
	umr.list = take_sge();
	umr.start = rig.mr->iova;
	umr.len = flags & 4 ? 0 : umr.list.len;
	return umr_build(qp, &umr, wqe);
}

/* A request in the form that a library would write, into WQE_ROOM zeroed WQEBBs */
u32 take_wqe(struct qp *qp, u8 *wqe)
{
	static const u8 opcodes[] = {
		MLX5_OPCODE_SEND, MLX5_OPCODE_SEND_IMM, MLX5_OPCODE_SEND_INVAL,
		MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_WRITE_IMM, MLX5_OPCODE_RDMA_READ,
		MLX5_OPCODE_ATOMIC_CS, MLX5_OPCODE_ATOMIC_FA, MLX5_OPCODE_ATOMIC_MASKED_CS,
		MLX5_OPCODE_ATOMIC_MASKED_FA, MLX5_OPCODE_NOP, MLX5_OPCODE_UMR, MYNA_OPCODE_MMO,
	};
	static const u8 zeroes[MAX_INLINE / 2];
	struct wr wr = { .opcode = opcodes[take8() % ARRAY_SIZE(opcodes)] };
	u8 shape = take8();
	struct sge remote;

	if (wr.opcode == MLX5_OPCODE_UMR)
		return take_umr(qp, wqe, shape);
	if (wr.opcode == MYNA_OPCODE_MMO) {
		remote = take_sge();
		wr.sge[0] = take_sge();
		wr.sge[0].len = remote.len;
		return memcpy_build(qp, remote, wr.sge[0], wqe);
	}

	wr.stream = shape / 8 % 4;
	wr.flags = shape & (MYNA_WQE_FENCE | SIGNALED);
	wr.to = rig.peers[qp->attr.user_index];
	wr.group = shape == U8_MAX ? &group : NULL;
	wr.srqn = rig.srqs[1]->srqn;
	remote = take_sge();
	wr.raddr = remote.addr;
	wr.rkey = remote.key;
	wr.imm = remote.key;
	wr.nsge = shape % (MAX_SGE + 1);
	for (int i = 0; i < wr.nsge; i++)
		wr.sge[i] = take_sge();
	wr.inline_data = zeroes;
	wr.inline_len = wr.nsge ? 0 : remote.len % sizeof(zeroes);
	return wqe_build(qp, &wr, wqe);
}

static void post_request(void)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};
	struct qp *qp = take_qp();

	if (qp->rq.dbr) {
		wqe_post(qp, wqe, take_wqe(qp, wqe));
		ring(qp);
	}
}

static void post_receive(void)
{
	struct qp *qp = take_qp();
	struct rq *rq = qp->rq.size ? &qp->rq : rig.srqs[qp->attr.target];
	struct sge sge[2];

	sge[0] = take_sge();
	sge[1] = take_sge();
	post_recv(rq, sge, ARRAY_SIZE(sge));
}

static void poll_and_arm(void)
{
	u8 how = take8();
	struct cq *cq = rig.cqs[how & 1];
	struct wc wc;

	for (u32 n = how >> 2; n && cq_poll(cq, &wc); n--)
		;
	cq_arm(cq, how & 2);
}

static void change_state(void)
{
	static const u16 moves[] = {
		MLX5_CMD_OP_2ERR_QP, MYNA_CMD_OP_RTS2SQD_QP, MLX5_CMD_OP_SQD_RTS_QP,
		MLX5_CMD_OP_SQERR2RTS_QP, MLX5_CMD_OP_DRAIN_DCT, MLX5_CMD_OP_DESTROY_QP,
	};
	unsigned int index = take_index(), how = take8() % 8;
	struct qp *qp = rig.qps[index];

	if (how < ARRAY_SIZE(moves)) {
		qp_move(qp, moves[how]);
	} else if (qp->rq.dbr) {
		qp_reset(qp);
		qp_connect(qp, rig.peers[index]);
	}
}

static void change_world(void)
{
	u8 how = take8();

	net.drop = how & 1 ? 400 : 0;
	net.duplicate = how & 2 ? 300 : 0;
	net.reorder = how & 4 ? 500 : 0;
	net.ecn = how & 8 ? 500 : 0;
	net.push_back = how & 16 ? 500 : 0;
	sim_alloc_faults = how & 32 ? 400 : 0;
	rig.host->eng.dc_limit = how & 64 ? 1 : MYNA_MAX_DC_SESSIONS;
	if (how == U8_MAX)
		simple_command(rig.host, MLX5_CMD_OP_DESTROY_MKEY, take_key() >> 8);
}

static void take_pages_away(void)
{
	u32 offset = take8() * (MEMORY / 256);
	u8 how = take8();

	if (!rig.mr->pager)
		return;

	rig.mr->pager->least_delay = US << how / 4 % 16;
	pager_protect(rig.mr, offset, how & 0x80 ? MEMORY - offset : 1,
		      how % 4 == MYNA_PTE_WRITE ? MYNA_PTE_RIGHTS : how % 4);
}

static void run_until(u64 deadline)
{
	for (int n = MAX_EVENTS; n && sim_step(deadline); n--)
		;
}

static void pass_time(void)
{
	run_until(sim_now + (US << take8() % 28));
}

static void add_pair(unsigned int at, u8 st, u8 peer_st, bool shared)
{
	struct qp_attr attr = qp_defaults(st, rig.cqs[0]);

	attr.log_sq = 4;
	attr.log_rq = 2;
	attr.log_mtu = 8;
	attr.retry_count = at % 3;
	attr.rnr_retry = at ? 2 : 7;
	attr.gid_index = at / 2 % NUM_GIDS;
	attr.kernel = rig.trusted && at % 4;
	attr.user_index = at;
	attr.log_failed_streams = st == MLX5_QP_ST_DCI ? take8() % 3 : 0;
	rig.qps[at] = qp_new(rig.host, &attr);

	attr.st = peer_st;
	attr.log_failed_streams = 0;
	attr.recv_cq = rig.cqs[1];
	attr.srq = shared ? rig.srqs[0] : NULL;
	attr.target = st == MLX5_QP_ST_XRC;
	attr.user_index = at + 1;
	rig.qps[at + 1] = qp_new(rig.host, &attr);

	for (unsigned int i = at; i < at + 2; i++) {
		struct qp *qp = rig.qps[i];
		struct sge sge = mr_sge(rig.mr, 0, MEMORY / 4);

		rig.peers[i] = rig.qps[i ^ 1];
		if (qp->attr.st != MLX5_QP_ST_DCT)
			qp_connect(qp, rig.peers[i]);
		for (int n = 0; n < 2; n++)
			post_recv(qp->rq.size ? &qp->rq : rig.srqs[qp->attr.target], &sge, 1);
	}
}

static void add_keys(void)
{
	static const u8 closed[CLOSED_MEMORY] = { [0 ... CLOSED_MEMORY - 1] = CLOSED_BYTE };
	struct host *host = rig.host;
	u32 pd = host->pd;

	/* A trusted input could overwrite the page table, which only the driver may. */
	rig.mr = !rig.trusted && take8() & 1 ? mr_on_demand(host, MEMORY) :
					       mr_new(host, MEMORY, ALL_ACCESS);
	mr_write(rig.mr, 0, NULL, MEMORY);
	rig.closed[0] = mr_new(host, CLOSED_MEMORY, MLX5_PERM_REMOTE_READ);
	host->pd = simple_command(host, MLX5_CMD_OP_ALLOC_PD, 0);
	rig.closed[1] = mr_new(host, CLOSED_MEMORY, ALL_ACCESS);
	host->pd = pd;
	for (u32 i = 0; i < ARRAY_SIZE(rig.closed); i++) {
		mr_write(rig.closed[i], 0, closed, CLOSED_MEMORY);
		rig.keys[i] = rig.closed[i]->key;
	}
	rig.keys[2] = mkey_new(host, MLX5_MKC_ACCESS_MODE_KLMS, false);
	rig.keys[3] = mkey_new(host, MLX5_MKC_ACCESS_MODE_KLMS, true);
	rig.keys[4] = mkey_new(host, MLX5_MKC_ACCESS_MODE_MTT, false);
	rig.keys[5] = mkey_new(host, MLX5_MKC_ACCESS_MODE_PA, false);
	rig.keys[6] = rig.keys[2];
	rig.keys[7] = rig.keys[3];
}

static void build(void)
{
	commands_may_fail = false;
	rig = (struct rig){ .trusted = fuzz_prepare() };
	if (rig.trusted)
		dma_confine(TRUSTED_MEMORY);
	net.jitter = 30 * US;
	net.batch = 2 * US;

	rig.host = host_new();
	rig.host->local_copy = take8() & 1;
	add_keys();
	rig.cqs[0] = cq_new(rig.host, 5, rig.trusted);
	rig.cqs[1] = cq_new(rig.host, 3, false);
	cq_moderate(rig.cqs[1], 20, 3);
	rig.srqs[0] = srq_new(rig.host, 4, NULL, 0);
	rig.srqs[1] = srq_new(rig.host, 2, rig.cqs[1], 0);

	add_pair(0, MLX5_QP_ST_RC, MLX5_QP_ST_RC, false);
	add_pair(2, MLX5_QP_ST_RC, MLX5_QP_ST_RC, true);
	add_pair(4, MLX5_QP_ST_DCI, MLX5_QP_ST_DCT, true);
	add_pair(6, MLX5_QP_ST_UC, MLX5_QP_ST_UC, false);
	add_pair(8, MLX5_QP_ST_UD, MLX5_QP_ST_UD, false);
	add_pair(10, MLX5_QP_ST_XRC, MLX5_QP_ST_XRC, false);
	qp_join(rig.qps[9], &group, true);
	commands_may_fail = true;
}

static void expect_closed(const struct mr *mr)
{
	u8 bytes[CLOSED_MEMORY];

	mr_read(mr, 0, bytes, sizeof(bytes));
	expect(bytes[0] == CLOSED_BYTE && !memcmp(bytes, bytes + 1, sizeof(bytes) - 1),
	       "memory has been written without the right to");
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const steps[])(void) = {
		fuzz_step, fuzz_step, fuzz_step, fuzz_step,
		post_request, post_request, post_request, post_receive,
		pass_time, pass_time, poll_and_arm, change_state, change_world, take_pages_away,
	};

	input_start(data, size);
	tracing = getenv("TRACE");
	sim_start(1);
	build();
	for (int n = MAX_STEPS; n && input_left(); n--)
		steps[take8() % ARRAY_SIZE(steps)]();
	run_until(sim_now + SECONDS);

	for (u32 i = 0; !rig.trusted && i < ARRAY_SIZE(rig.closed); i++)
		expect_closed(rig.closed[i]);
	sim_finish();
	return 0;
}
