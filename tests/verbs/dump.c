// SPDX-License-Identifier: GPL-2.0
/* Restrack's raw dumps show the adapter's live contexts, and nothing secret. */
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "end.h"

/* A field's offset and width in bits, as in the kernel's <linux/mlx5/mlx5_ifc.h>. */
#define FIELD(offset, width)	((offset) << 8 | (width))

enum field {
	QPC_STATE		= FIELD(0x000, 4),
	QPC_ST			= FIELD(0x008, 8),
	QPC_MTU			= FIELD(0x040, 3),
	QPC_LOG_RQ_SIZE		= FIELD(0x049, 4),
	QPC_LOG_SQ_SIZE		= FIELD(0x051, 4),
	QPC_REMOTE_QPN		= FIELD(0x0a8, 24),
	QPC_ACK_TIMEOUT		= FIELD(0x100, 5),
	QPC_SRC_ADDR_INDEX	= FIELD(0x108, 8),
	QPC_HOP_LIMIT		= FIELD(0x118, 8),
	QPC_FLOW_LABEL		= FIELD(0x12c, 20),
	QPC_RGID_LOW		= FIELD(0x180, 64),
	QPC_UDP_SPORT		= FIELD(0x1d0, 16),
	QPC_LOG_SRA_MAX		= FIELD(0x388, 3),
	QPC_RETRY_COUNT		= FIELD(0x38d, 3),
	QPC_RNR_RETRY		= FIELD(0x390, 3),
	QPC_NEXT_SEND_PSN	= FIELD(0x3c8, 24),
	QPC_CQN_SND		= FIELD(0x3e8, 24),
	QPC_RRE_RWE_RAE		= FIELD(0x490, 3),
	QPC_MIN_RNR_NAK		= FIELD(0x4a3, 5),
	QPC_NEXT_RCV_PSN	= FIELD(0x4a8, 24),
	QPC_DBR_ADDR		= FIELD(0x500, 64),
	QPC_HW_SQ_COUNTER	= FIELD(0x5a0, 16),
	QPC_SW_SQ_COUNTER	= FIELD(0x5b0, 16),
	QPC_HW_RQ_COUNTER	= FIELD(0x5c0, 32),
	QPC_SW_RQ_COUNTER	= FIELD(0x5e0, 32),
	CQC_LOG_CQ_SIZE		= FIELD(0x063, 5),
	CQC_CONSUMER_COUNTER	= FIELD(0x148, 24),
	CQC_PRODUCER_COUNTER	= FIELD(0x168, 24),
	CQC_DBR_ADDR		= FIELD(0x1c0, 64),
	MKC_A_RW_RR_LW		= FIELD(0x011, 4),
	MKC_LEN			= FIELD(0x0c0, 64),
	SRQC_LOG_SRQ_SIZE	= FIELD(0x004, 4),
	SRQC_LWM		= FIELD(0x0e0, 16),
	SRQC_DBR_ADDR		= FIELD(0x140, 64),
	DCTC_CQN		= FIELD(0x048, 24),
	DCTC_RRE_RWE_RAE	= FIELD(0x06c, 3),
	DCTC_MIN_RNR_NAK	= FIELD(0x093, 5),
	DCTC_ACCESS_KEY		= FIELD(0x100, 64),
	DCTC_KEY_VIOLATIONS	= FIELD(0x180, 32),
};

enum { STATE_RTS = 3, STATE_ERR = 6, ST_RC = 0, ST_DCI = 5 };

enum { QP, CQ, MR, SRQ };

static const struct kind {
	int get, get_raw, id_attr;
} kinds[] = {
	{ RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_CMD_RES_QP_GET_RAW, RDMA_NLDEV_ATTR_RES_LQPN },
	{ RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_CMD_RES_CQ_GET_RAW, RDMA_NLDEV_ATTR_RES_CQN },
	{ RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_CMD_RES_MR_GET_RAW, RDMA_NLDEV_ATTR_RES_MRN },
	/* The last command is newer than Debian 12's headers. */
	{ RDMA_NLDEV_CMD_RES_SRQ_GET, RDMA_NLDEV_CMD_STAT_GET_STATUS + 1,
	  RDMA_NLDEV_ATTR_RES_SRQN },
};

static const struct nlattr *tb[MAX_ATTRS];
static const u8 *raw;
static size_t raw_len;

static u64 get(enum field field)
{
	int first = field >> 8, last = first + (field & 0xff);
	u64 value = 0;

	CHECK(last <= 8 * raw_len);
	for (int bit = first; bit < last; bit++)
		value = value << 1 | (raw[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

/* x86-64's direct map and vmalloc area, then its text and modules. */
static bool is_kernel_address(u64 word)
{
	return (word >> 40 >= 0xffff80 && word >> 40 < 0xfffffe) ||
	       (word >> 28 >= 0xffffffff8 && word >> 28 < 0xffffffffd);
}

/* Every dump that any case fetches is searched for what must not be in it. */
static int fetch(struct host *h, int kind, u32 id)
{
	int err = resources(h, kinds[kind].get_raw, kinds[kind].id_attr, id, tb);

	if (err)
		return err;
	raw = mnl_attr_get_payload(MUST((void *)tb[RDMA_NLDEV_ATTR_RES_RAW]));
	raw_len = mnl_attr_get_payload_len(tb[RDMA_NLDEV_ATTR_RES_RAW]);
	for (size_t at = 0; at + sizeof(u64) <= raw_len; at += sizeof(u64)) {
		u64 word = get(FIELD(8 * at, 64)), swapped = __builtin_bswap64(word);

		if (is_kernel_address(word) || is_kernel_address(swapped) || word == DC_KEY ||
		    swapped == DC_KEY)
			fail(AT, "byte %zu of dump %u, kind %d, holds %#llx", at, id, kind, word);
	}
	return 0;
}

static void fetch_qp(struct end *e)
{
	OK(fetch(e->host, QP, e->qp->qp_num));
}

/* Restrack numbers these itself, in rising order. */
static u32 newest(struct host *h, int kind)
{
	OK(resources(h, kinds[kind].get, 0, 0, tb));
	return mnl_attr_get_u32(MUST((void *)tb[kinds[kind].id_attr]));
}

static void qp_attributes(void)
{
	struct end *a = PAIR(.flow_label = 0xabcde, .retry = 5, .rnr_retry = 6,
			     .access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
	struct mlx5dv_qp rings = rings_of(a);

	fetch_qp(a);
	EQ(get(QPC_STATE), STATE_RTS);
	EQ(get(QPC_ST), ST_RC);
	EQ(get(QPC_MTU), a->opts.mtu);
	EQ(1 << get(QPC_LOG_SQ_SIZE), rings.sq.wqe_cnt);
	EQ(1 << get(QPC_LOG_RQ_SIZE), rings.rq.wqe_cnt);
	EQ(get(QPC_REMOTE_QPN), a->peer->qp->qp_num);
	EQ(get(QPC_ACK_TIMEOUT), a->opts.timeout);
	EQ(get(QPC_SRC_ADDR_INDEX), a->host->gid_index);
	EQ(get(QPC_HOP_LIMIT), route_hop_limit(a->host));
	EQ(get(QPC_FLOW_LABEL), 0xabcde);
	EQ(get(QPC_RGID_LOW), be64toh(a->peer->host->gid.global.interface_id));
	EQ(get(QPC_UDP_SPORT), ibv_flow_label_to_udp_sport(0xabcde));
	EQ(1 << get(QPC_LOG_SRA_MAX), a->opts.rd_atomic);
	EQ(get(QPC_RETRY_COUNT), 5);
	EQ(get(QPC_RNR_RETRY), 6);
	EQ(get(QPC_CQN_SND), ring_of(a->cq).cqn);
	EQ(get(QPC_RRE_RWE_RAE), 0b101);
	EQ(get(QPC_MIN_RNR_NAK), a->opts.rnr_timer);
	EQ(get(QPC_DBR_ADDR), 0);

	OK(resources(a->host, kinds[QP].get, kinds[QP].id_attr, a->qp->qp_num, tb));
	CHECK(tb[RDMA_NLDEV_ATTR_DRIVER]);
}

static void qp_is_live(void)
{
	struct end *a = PAIR(.psn = 100), *b = a->peer;

	for (int i = 0; i < 3; i++)
		RUN(a, SEND, 8);
	post_recv(b, 0, 0, 8);
	fetch_qp(a);
	EQ(get(QPC_NEXT_SEND_PSN), 103);
	EQ(get(QPC_HW_SQ_COUNTER), 3);
	EQ(get(QPC_SW_SQ_COUNTER), 3);
	fetch_qp(b);
	EQ(get(QPC_NEXT_RCV_PSN), 103);
	EQ(get(QPC_HW_RQ_COUNTER), 3);
	EQ(get(QPC_SW_RQ_COUNTER), 4);

	/* No verb tells the driver of this change. */
	FAILS(a, IBV_WC_LOC_PROT_ERR, WRITE, 8, .lkey = 0xbad);
	fetch_qp(a);
	EQ(get(QPC_STATE), STATE_ERR);
}

static void cq(void)
{
	struct end *b = TARGET(), *a = join(INITIATOR(), b);

	for (int i = 0; i < 5; i++)
		POST(a, WRITE, 8);
	for (int i = 0; i < 3; i++)
		DONE(a, 0);
	AWAIT(!fetch(a->host, CQ, newest(a->host, CQ)) && get(CQC_PRODUCER_COUNTER) == 5);
	EQ(1 << get(CQC_LOG_CQ_SIZE), a->cq->cqe + 1);
	EQ(get(CQC_CONSUMER_COUNTER), 3);
	EQ(get(CQC_DBR_ADDR), 0);
}

static void mr(void)
{
	struct end *a = INITIATOR();

	MUST(ibv_reg_mr(a->pd, a->buf + 1, 12345,
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC));
	OK(fetch(a->host, MR, newest(a->host, MR)));
	EQ(get(MKC_A_RW_RR_LW), 0b1001);
	EQ(get(MKC_LEN), 12345);
}

static void srq(void)
{
	struct end *b = TARGET(.use_srq = true, .depth = 31);
	struct ibv_srq_attr attr = { .srq_limit = 5 };
	u32 id = newest(b->host, SRQ);

	for (int i = 0; i < 8; i++)
		post_recv(b, i, 0, 8);
	OK(ibv_modify_srq(b->srq, &attr, IBV_SRQ_LIMIT));
	if (resources(b->host, kinds[SRQ].get_raw, 0, 0, tb) == EINVAL)
		skip("this kernel has no raw SRQ dumps");
	OK(fetch(b->host, SRQ, id));
	CHECK(get(SRQC_LOG_SRQ_SIZE) >= 5);
	EQ(get(SRQC_LWM), 5);
	EQ(get(SRQC_DBR_ADDR), 0);
}

static void dc(void)
{
	struct end *a = PAIR(.access = IBV_ACCESS_REMOTE_WRITE), *b = a->peer;

	RUN(a, WRITE, 8);
	fetch_qp(a);
	EQ(get(QPC_ST), ST_DCI);
	fetch_qp(b);
	EQ(get(DCTC_CQN), ring_of(b->cq).cqn);
	EQ(get(DCTC_RRE_RWE_RAE), 0b010);
	EQ(get(DCTC_MIN_RNR_NAK), b->opts.rnr_timer);
	EQ(get(DCTC_ACCESS_KEY), 0);
	EQ(get(DCTC_KEY_VIOLATIONS), 0);

	FAILS(a, IBV_WC_REM_ACCESS_ERR, WRITE, 8, 8, .key = ~DC_KEY);
	fetch_qp(b);
	EQ(get(DCTC_KEY_VIOLATIONS), 1);
}

/* One QP that fails its query would end the listing for all. */
static void every_state(void)
{
	struct end *ends[] = { INITIATOR(), TARGET() };

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_UNKNOWN; state++) {
		for (struct end **e = ends; e < END_OF(ends); e++) {
			step("before state %d", state);
			OK(resources((*e)->host, kinds[QP].get, 0, 0, tb));
			OK(resources((*e)->host, kinds[QP].get_raw, 0, 0, tb));
			if (state <= IBV_QPS_RTR || (state == IBV_QPS_ERR && transport != DC)) {
				advance(*e, state);
				fetch_qp(*e);
			}
		}
	}
}

/* The management QP has rings and a DMA key in kernel memory. */
static void kernel_objects(void)
{
	OK(fetch(&hosts[0], QP, 1 << 24 | 1));
	EQ(get(QPC_DBR_ADDR), 0);
	OK(fetch(&hosts[0], CQ, newest(&hosts[0], CQ)));
	OK(resources(&hosts[0], kinds[MR].get_raw, 0, 0, tb));
}

const struct test dump_tests[] = {
	{ "qp_attributes", qp_attributes, RC | MLX5 },
	{ "qp_is_live", qp_is_live, RC | MLX5 },
	{ "cq", cq, RC | MLX5 },
	{ "mr", mr, RC | MLX5 },
	{ "srq", srq, RC | MLX5 },
	{ "dc", dc, DC },
	{ "every_state", every_state, RC | UD | DC | MLX5 },
	{ "kernel_objects", kernel_objects, RC | MLX5 },
	{}
};
