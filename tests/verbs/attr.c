// SPDX-License-Identifier: GPL-2.0
/* Attributes are kept as set; bad ones get EINVAL, and absent features EOPNOTSUPP. */
#include "end.h"

#define MEMBER(field)	{ #field, &(field), sizeof(field) }

static void query_returns_what_was_set(void)
{
	struct end *a = PAIR(.psn = 0x123456, .flow_label = 0x54321, .tclass = 0x60, .retry = 3,
			     .rnr_retry = 2, .rnr_timer = 9, .rd_atomic = 8, .mtu = IBV_MTU_512,
			     .timeout = 20, .sl = 11,
			     .access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	struct ibv_qp_attr got = query(a);

	EQ(got.qp_state, IBV_QPS_RTS);
	EQ(got.path_mtu, IBV_MTU_512);
	EQ(got.sq_psn, 0x123456);
	EQ(got.rq_psn, 0x123456);
	EQ(got.dest_qp_num, a->peer->qp->qp_num);
	EQ(got.qp_access_flags, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	EQ(got.ah_attr.sl, 11);
	EQ(got.max_rd_atomic, 8);
	EQ(got.max_dest_rd_atomic, 8);
	EQ(got.min_rnr_timer, 9);
	EQ(got.timeout, 20);
	EQ(got.retry_cnt, 3);
	EQ(got.rnr_retry, 2);
	EQ(got.port_num, 1);
	CHECK(got.cap.max_send_wr >= 16 && got.cap.max_recv_wr >= 16 && got.cap.max_recv_sge);
	EQ(got.ah_attr.is_global, 1);
	EQ(got.ah_attr.grh.sgid_index, a->host->gid_index);
	EQ(got.ah_attr.grh.flow_label, 0x54321);
	EQ(got.ah_attr.grh.traffic_class, 0x60);
	EQ(got.ah_attr.grh.hop_limit, route_hop_limit(a->host));
	OK(memcmp(&got.ah_attr.grh.dgid, &a->peer->host->gid, sizeof(union ibv_gid)));
}

static void refuse_modify(struct end *e, struct ibv_qp_attr *attr, int mask)
{
	enum ibv_qp_state before = e->qp->state;

	EQ(ibv_modify_qp(e->qp, attr, mask), EINVAL);
	EQ(query(e).qp_state, before);
}

static void bad_values(void)
{
	struct ibv_qp_attr attr;
	const struct row {
		enum ibv_qp_state to;
		struct {
			const char *name;
			void *field;
			size_t size;
		};
		u32 value;
	} rows[] = {
		{ IBV_QPS_INIT, MEMBER(attr.port_num), 0 },
		{ IBV_QPS_INIT, MEMBER(attr.port_num), 2 },
		{ IBV_QPS_INIT, MEMBER(attr.pkey_index), 1000 },
		{ IBV_QPS_RTR, MEMBER(attr.path_mtu), 0 },
		{ IBV_QPS_RTR, MEMBER(attr.path_mtu), IBV_MTU_4096 + 1 },
		{ IBV_QPS_RTR, MEMBER(attr.ah_attr.is_global), 0 },
		{ IBV_QPS_RTR, MEMBER(attr.ah_attr.sl), 16 },
		{ IBV_QPS_RTR, MEMBER(attr.ah_attr.static_rate), 200 },
		{ IBV_QPS_RTR, MEMBER(attr.max_dest_rd_atomic), 255 },
		{ IBV_QPS_RTR, MEMBER(attr.min_rnr_timer), 32 },
		{ IBV_QPS_RTR, MEMBER(attr.dest_qp_num), 1 << 24 },
		{ IBV_QPS_RTS, MEMBER(attr.max_rd_atomic), 255 },
		{ IBV_QPS_RTS, MEMBER(attr.timeout), 32 },
		{ IBV_QPS_RTS, MEMBER(attr.retry_cnt), 8 },
		{ IBV_QPS_RTS, MEMBER(attr.rnr_retry), 8 },
	};
	struct end *a = PAIR();

	advance(a, IBV_QPS_RESET);
	for (const struct row *r = rows; r < END_OF(rows); r++) {
		int mask;

		step("%s = %u", r->name, r->value);
		if (a->qp->state + 1 < r->to)
			advance(a, r->to - 1);
		mask = attr_for(a, r->to, &attr);
		/* Guests are little-endian. */
		memcpy(r->field, &r->value, r->size);
		refuse_modify(a, &attr, mask);
	}
	advance(a, IBV_QPS_RTS);
	RUN(a, WRITE, 100);
}

static void bad_transitions(void)
{
	struct end *a = INITIATOR();
	struct ibv_qp_attr attr;

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int mask;

		step("skipping state %d", to);
		refuse_modify(a, &attr, attr_for(a, to + 1, &attr));
		mask = attr_for(a, to, &attr);
		for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
			step("state %d without attribute %#x", to, bit);
			if (mask & bit)
				refuse_modify(a, &attr, mask & ~bit);
		}
		step("state %d with a stray attribute", to);
		refuse_modify(a, &attr, mask | (transport == UD ? IBV_QP_TIMEOUT : IBV_QP_QKEY));
		advance(a, to);
	}
	advance(a, IBV_QPS_ERR);
	refuse_modify(a, &attr, attr_for(a, IBV_QPS_RTS, &attr));
}

static struct ibv_qp *qp_with(struct end *e, enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr init = { NULL, e->cq, e->cq, .cap = cap, .qp_type = type };

	return ibv_create_qp(e->pd, &init);
}

static struct ibv_srq *srq_with(struct end *e, u32 depth, u32 sges)
{
	struct ibv_srq_init_attr init = { .attr = { depth, sges } };

	return ibv_create_srq(e->pd, &init);
}

static void refuse_creates(struct end *a)
{
	const struct ibv_device_attr *max = &a->host->attr;
	struct ibv_qp_cap caps[] = {
		{ max->max_qp_wr + 1, 1, 1, 1 }, { 1, 4 * max->max_qp_wr + 1, 1, 1 },
		{ 1, 1, 1000, 1 }, { 1, 1, 1, 1000 }, { 1, 1, 1, 1, MIB },
	};
	u8 *holed = map(4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	struct ibv_ah_attr path = path_to(a, &a->host->gid);

	OK(mprotect(holed + 3 * PAGE, PAGE, PROT_NONE));
	REFUSED(ibv_reg_mr(a->pd, holed, 4 * PAGE, FULL_ACCESS), EFAULT);
	REFUSED(ibv_reg_mr(a->pd, a->buf, -PAGE, FULL_ACCESS), EINVAL);
	REFUSED(ibv_reg_mr(a->pd, a->buf, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	REFUSED(ibv_reg_mr_iova(a->pd, a->buf, 2 * PAGE, -PAGE, FULL_ACCESS), EINVAL);
	REFUSED(ibv_create_cq(a->host->ctx, max->max_cqe + 1, NULL, NULL, 0), EINVAL);
	REFUSED(srq_with(a, max->max_srq_wr + 2, 1), EINVAL);
	REFUSED(srq_with(a, 1, 1000), EINVAL);
	for (struct ibv_qp_cap *cap = caps; cap < END_OF(caps); cap++) {
		step("capacities %td", cap - caps);
		REFUSED(qp_with(a, IBV_QPT_RC, *cap), EINVAL);
	}
	path.grh.sgid_index = 255;
	CHECK(!ibv_create_ah(a->pd, &path));
}

static void failed_creates_leave_nothing(void)
{
	u64 at_first = resource_count(&hosts[0]), objects, pinned;
	struct end *a = INITIATOR();

	objects = resource_count(a->host);
	pinned = proc_value("/proc/self/status", "VmPin:");
	CHECK(objects > at_first && pinned);
	refuse_creates(a);
	EQ(resource_count(a->host), objects);
	EQ(proc_value("/proc/self/status", "VmPin:"), pinned);

	EQ(ibv_dealloc_pd(a->pd), EBUSY);
	EQ(ibv_destroy_cq(a->cq), EBUSY);
	end_free(a);
	OK(ibv_dealloc_pd(host(0)->pd));
	OK(ibv_close_device(host(0)->ctx));
	EQ(resource_count(&hosts[0]), at_first);
	EQ(proc_value("/proc/self/status", "VmPin:"), 0);
}

/* What the device advertises can be had. */
static void stated_sizes(void)
{
	struct end *a = INITIATOR();
	const struct ibv_device_attr *max = &a->host->attr;

	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++)
		MUST(qp_with(a, type,
			     (struct ibv_qp_cap) { max->max_qp_wr, max->max_qp_wr, 1, 1 }));
	MUST(qp_with(a, IBV_QPT_RC, (struct ibv_qp_cap) { 1, 1, max->max_sge, max->max_sge }));
	MUST(srq_with(a, max->max_srq_wr, 1));
	MUST(srq_with(a, 1, max->max_srq_sge));
	RUN(PAIR(.rd_atomic = max->max_qp_rd_atom), READ, 100);
}

/* Programs feed what they got back into the next create. */
static void returned_sizes(void)
{
	const struct ibv_device_attr *max = &host(0)->attr;
	struct end *a = INITIATOR();
	struct ibv_qp_init_attr init = {
		NULL, a->cq, a->cq, .cap = { 1, 1, max->max_sge, max->max_sge },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_srq_init_attr shared = { .attr = { max->max_srq_wr, max->max_srq_sge } };

	MUST(ibv_create_qp(a->pd, &init));
	EQ(init.cap.max_send_sge, max->max_sge);
	EQ(init.cap.max_recv_sge, max->max_sge);
	init.cap.max_send_sge++;
	CHECK(!ibv_create_qp(a->pd, &init));
	MUST(ibv_create_srq(a->pd, &shared));
	EQ(shared.attr.max_wr, max->max_srq_wr);
	EQ(shared.attr.max_sge, max->max_srq_sge);
}

static void left_out(void)
{
	struct end *a = INITIATOR();
	struct ibv_context *ctx = a->host->ctx;
	struct ibv_wq_init_attr wq = { NULL, IBV_WQT_RQ, 1, 1, a->pd, a->cq };
	struct ibv_cq_init_attr_ex extended = { .cqe = 1 };
	struct ibv_srq_init_attr_ex tags = {
		.attr = { 1, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
			     IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.pd = a->pd,
		.cq = ibv_cq_ex_to_cq(MUST(ibv_create_cq_ex(ctx, &extended))),
		.tm_cap = { 1, 1 },
	};
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = 1 };
	struct ibv_device_attr_ex caps;

	OK(ibv_query_device_ex(ctx, NULL, &caps));
	EQ(caps.tm_caps.max_num_tags, 0);
	EQ(caps.raw_packet_caps, 0);
	EQ(caps.orig_attr.device_cap_flags & IBV_DEVICE_MANAGED_FLOW_STEERING, 0);

	REFUSED(qp_with(a, IBV_QPT_RAW_PACKET, (struct ibv_qp_cap) { 1, 1, 1, 1 }), EOPNOTSUPP);
	/* A PCI function has no on-demand paging. Linux 6.1 refuses that itself, with EINVAL. */
	EQ(!!ibv_reg_mr(a->pd, a->buf, PAGE, IBV_ACCESS_ON_DEMAND), !!caps.odp_caps.general_caps);
	CHECK(caps.odp_caps.general_caps || errno == EOPNOTSUPP ||
	      (errno == EINVAL && on_linux_6_1()));
	REFUSED(ibv_create_wq(ctx, &wq), EOPNOTSUPP);
	REFUSED(ibv_create_srq_ex(ctx, &tags), EOPNOTSUPP);
	REFUSED(ibv_create_flow(INITIATOR(.transport = UD)->qp, &flow), EOPNOTSUPP);
}

/* A default rdma_connect() asks for the first, and perftest takes rxe's 128 for its own. */
static void read_depths(void)
{
	struct end *a = INITIATOR(), *b = TARGET();

	EQ(a->host->attr.max_qp_init_rd_atom, a->host->attr.max_qp_rd_atom);
	a->peer = b;
	advance(a, IBV_QPS_INIT);
	advance(a, IBV_QPS_RTR);
	a->opts.rd_atomic = 128;
	advance(a, IBV_QPS_RTS);
}

const struct test attr_tests[] = {
	{ "read_depths", read_depths, RC | MLX5 },
	{ "query", query_returns_what_was_set, RC },
	{ "bad_values", bad_values, RC },
	{ "bad_transitions", bad_transitions, RC | UC | UD },
	{ "failed_creates", failed_creates_leave_nothing, RC },
	{ "stated_sizes", stated_sizes, RC },
	{ "returned_sizes", returned_sizes, RC | MLX5 },
	{ "left_out", left_out, RC | MLX5 },
	{}
};
