// SPDX-License-Identifier: GPL-2.0
/* One mixed run: a seed chooses the hosts, the QPs between them and the network's faults. */
#include "cases.h"
#include "model.h"

#define NODE_MEMORY	(3 * MIB)
#define PATIENCE	(600 * SECONDS)

/* Well within what a QP's eight tries of 67 ms each can bridge */
#define MAX_OUTAGE	(120 * MS)

static void pick_network(void)
{
	net.latency = one_of(2 * US, 50 * US, 2 * MS);
	net.batch = one_of(0, 5 * US);
	net.mbit = one_of(0, 1000, 25000);
	net.ecn = one_of(0, 0, 100);
	net.push_back = one_of(0, 0, 50);
	net.nic_mbit = one_of(0, 0, 100, 10000);
	net.nic_share = one_of(2 * KIB, 32 * KIB);
	net.record = 100;
	model->perfect = chance(200);
	if (model->perfect)
		return;

	net.drop = one_of(0, 10, 50, 100);
	net.duplicate = one_of(0, 10, 100);
	net.reorder = one_of(0, 50, 500);
	net.straggle = one_of(0, 0, 10);
	net.jitter = one_of(5 * US, 100 * US, 3 * MS);
	net.queue = one_of(0, 0, 100 * US);
}

static u32 port_new(void)
{
	expect_true(model->nports < MAX_PORTS);
	return model->nports++;
}

static struct pool *pool_new(struct node *node, struct rq *rq, u32 len)
{
	struct pool *pool = world_alloc(sizeof(*pool));

	model->pools[model->npools++] = pool;
	pool->node = node;
	pool->rq = rq;
	pool->free = rq->size - !!rq->srqn;
	for (u32 i = 0; i < rq->size; i++)
		pool->buffers[i] = buffer_new(node, len);
	pool->refill = (struct event){ pool_refill, node->host };
	event_at(&pool->refill, sim_now + one_of(0, 0, below(5 * MS)));
	return pool;
}

static u8 pick_log_rq(void)
{
	return between(1, model->max_len > 8 * KIB ? 2 : ilog2(MAX_RECEIVES) - 1);
}

static struct pool *shared_pool(struct node *node, bool xrc)
{
	struct pool **pool = xrc ? &node->xrc : &node->shared;

	if (!*pool) {
		u32 port = port_new();

		*pool = pool_new(node, srq_new(node->host, pick_log_rq() + 1,
					       xrc ? node->recv_cq : NULL, port), model->max_len);
		model->ports[port].pool = *pool;
	}
	return *pool;
}

static struct qp_attr pick_attr(struct node *node, u8 st)
{
	struct qp_attr attr = qp_defaults(st, node->send_cq);

	attr.recv_cq = node->recv_cq;
	attr.user_index = port_new();
	attr.kernel = chance(300);
	attr.log_sq = one_of(3, 5, 7, 9);
	attr.log_rq = pick_log_rq();
	attr.log_mtu = model->log_mtu;
	attr.gid_index = below(NUM_GIDS);
	attr.min_rnr = one_of(1, 8, 16);
	attr.rd_atomic = one_of(1, 4, 16);
	return attr;
}

static struct port *port_of(const struct qp *qp)
{
	return &model->ports[qp->attr.user_index];
}

/* Create a QP, and what it receives into. */
static struct qp *endpoint(struct node *node, struct qp_attr *attr)
{
	struct pool *pool = NULL;
	struct qp *qp;

	if (attr->st == MLX5_QP_ST_DCT || (attr->st == MLX5_QP_ST_RC && chance(300))) {
		pool = shared_pool(node, false);
		attr->srq = pool->rq;
	} else if (attr->target) {
		pool = shared_pool(node, true);
	}
	qp = qp_new(node->host, attr);
	if (qp->rq.size)
		pool = pool_new(node, &qp->rq,
				model->max_len + (attr->st == MLX5_QP_ST_UD ? GRH_SIZE : 0));
	port_of(qp)->pool = pool;
	return qp;
}

static struct flow *flow_new(struct node *node, struct qp *qp)
{
	struct flow *flow = world_alloc(sizeof(*flow));

	model->flows[model->nflows++] = flow;
	port_of(qp)->flow = flow;
	flow->node = node;
	flow->qp = qp;
	flow->reliable = qp->attr.st != MLX5_QP_ST_UC && qp->attr.st != MLX5_QP_ST_UD;
	flow->quota = between(1, model->max_len > 8 * KIB ? 16 : 60);
	flow->post = (struct event){ flow_post, node->host };
	flow->resume = (struct event){ flow_resume, node->host };
	event_at(&flow->post, sim_now + below(model->pace));
	return flow;
}

static struct target *target_new(struct flow *flow, struct node *node, struct qp *qp)
{
	struct target *target = &flow->targets[flow->ntargets++];

	*target = (struct target){ flow, node, qp, port_of(qp)->pool };
	if (flow->reliable)
		target->window = node_alloc(node, model->window_len);
	else if (!model->perfect)
		target->pool->may_be_dirty = true;
	return target;
}

/* It may end in an error, which can leave a receive at any of its targets unfinished. */
static void may_break(struct flow *flow)
{
	for (u32 i = 0; i < flow->ntargets; i++) {
		flow->targets[i].pool->may_fail = true;
		flow->targets[i].pool->may_be_dirty = true;
	}
	if (port_of(flow->qp)->pool) {
		port_of(flow->qp)->pool->may_fail = true;
		port_of(flow->qp)->pool->may_be_dirty = true;
	}
}

/*
 * Sometimes have the flow post a bad request. A QP that refuses one falls silent, so if its
 * last words are lost, or a response before them lacks a page, the flow times out instead.
 */
static bool maybe_doom(struct flow *flow)
{
	if (!flow->reliable || !chance(150))
		return false;

	flow->doom_at = between(1, flow->quota);
	flow->may_time_out = (!model->perfect || model->paging) &&
			     flow->qp->attr.st != MLX5_QP_ST_DCI;
	may_break(flow);
	return true;
}

static struct node *any_node(void)
{
	return &model->nodes[below(model->nnodes)];
}

static void add_connection(u8 st)
{
	struct node *a = any_node(), *b = any_node();
	struct qp_attr here = pick_attr(a, st), there = pick_attr(b, st);
	struct flow *forth, *back;
	struct qp *qa, *qb;

	there.target = st == MLX5_QP_ST_XRC;
	there.gid_index = here.gid_index;
	there.rd_atomic = here.rd_atomic;
	qa = endpoint(a, &here);
	qb = endpoint(b, &there);
	qp_connect(qa, qb);
	qp_connect(qb, qa);

	forth = flow_new(a, qa);
	port_of(qb)->inbound = target_new(forth, b, qb);
	back = !there.target && chance(500) ? flow_new(b, qb) : NULL;
	if (back)
		port_of(qa)->inbound = target_new(back, a, qa);
	if (maybe_doom(forth) && back) {
		back->may_flush = true;
		back->may_time_out = true;
		may_break(back);
	}
}

static struct qp *dct_of(struct node *node)
{
	struct qp **dct = &node->dcts[below(ARRAY_SIZE(node->dcts))];

	if (!*dct) {
		struct qp_attr attr = pick_attr(node, MLX5_QP_ST_DCT);

		*dct = endpoint(node, &attr);
	}
	return *dct;
}

static void add_dci(void)
{
	struct node *node = any_node();
	struct qp_attr attr = pick_attr(node, MLX5_QP_ST_DCI);
	struct flow *flow = flow_new(node, endpoint(node, &attr));

	qp_connect(flow->qp, NULL);
	for (u32 n = between(1, 4); n; n--) {
		node = any_node();
		target_new(flow, node, dct_of(node));
	}
	maybe_doom(flow);
}

static void add_datagrams(void)
{
	for (u32 i = 0; i < model->nnodes; i++) {
		struct node *node = &model->nodes[i];
		struct qp_attr attr = pick_attr(node, MLX5_QP_ST_UD);

		node->ud = endpoint(node, &attr);
		node->ud_pool = port_of(node->ud)->pool;
		qp_connect(node->ud, NULL);
	}
	for (u32 i = 0; i < 2; i++) {
		struct flow *flow = flow_new(&model->nodes[i], model->nodes[i].ud);

		for (u32 j = 0; j < model->nnodes; j++)
			target_new(flow, &model->nodes[j], model->nodes[j].ud);
	}
}

static struct cq *watched_cq(struct host *host, u8 log_size)
{
	struct cq *cq = cq_new(host, log_size, chance(300));

	if (chance(200))
		cq_moderate(cq, between(1, 100), below(8));
	cq->notify = model_poll;
	cq_arm(cq, false);
	return cq;
}

static void add_node(struct node *node)
{
	static u8 copies[MAX_NODES][NODE_MEMORY] __aligned(8);
	struct host *host = host_new();

	if (host->index && chance(250))
		host->machine = hosts[host->index - 1]->machine;
	host->local_copy = chance(700);
	host->skew = one_of(0, 1, 1000) * (s64)(below(2 * SECONDS) - SECONDS);
	host->eng.dc_limit = one_of(1, 2, MYNA_MAX_DC_SESSIONS);

	node->host = host;
	node->mr = model->paging && chance(700) ? mr_on_demand(host, NODE_MEMORY) :
						  mr_new(host, NODE_MEMORY, ALL_ACCESS);
	node->copy = copies[host->index];
	node->counter = node_alloc(node, sizeof(u64));
	mr_write(node->mr, node->counter, NULL, sizeof(u64));
	node->send_cq = watched_cq(host, 9);
	node->recv_cq = watched_cq(host, 8);
}

static void build(void)
{
	u32 packets = one_of(1, 2, 3, 3, 8, 8, 70, 300);

	model->log_mtu = packets > 8 ? 8 : between(8, packets > 3 ? 10 : 12);
	model->max_len = (packets << model->log_mtu) - one_of(0, below(100));
	model->window_len = 2 * model->max_len;
	model->pace = one_of(US, 50 * US, 2 * MS);
	model->nnodes = between(2, MAX_NODES);
	model->paging = chance(300);
	pick_network();
	for (u32 i = 0; i < model->nnodes; i++)
		add_node(&model->nodes[i]);

	for (u32 n = between(1, packets > 8 ? 3 : 6); n; n--) {
		u8 st = one_of(MLX5_QP_ST_RC, MLX5_QP_ST_RC, MLX5_QP_ST_DCI, MLX5_QP_ST_DCI,
			       MLX5_QP_ST_XRC, MLX5_QP_ST_UC);

		if (st == MLX5_QP_ST_DCI)
			add_dci();
		else
			add_connection(st);
	}
	if (chance(300))
		add_datagrams();
}

/* Faults may outlast any ACK timeout, and pages go as often as requests come. */
static void take_pages_away(struct node *node)
{
	struct pager *pager = node->mr->pager;

	pager->jitter = one_of(2 * US, 100 * US, 3 * MS, pager->lazy ? MS : 150 * MS);
	pager_harass(node->mr, min_t(u32, 2 * node->used, NODE_MEMORY), one_of(1, 30, 300),
		     one_of(model->pace, 4 * net.latency, pager->jitter));
}

/* A host is cut off, briefly or for so long that the flows that cross may time out. */
static void partition(void)
{
	bool lasting = chance(300);

	any_node()->host->isolated_until = sim_now + (lasting ? 3 * SECONDS : below(MAX_OUTAGE));
	for (u32 i = 0; lasting && i < model->nflows; i++) {
		struct flow *flow = model->flows[i];

		if (!flow->reliable)
			continue;
		flow->may_time_out = true;
		flow->may_flush = port_of(flow->qp)->inbound;
		may_break(flow);
		if (flow->resume.slot) {
			event_cancel(&flow->resume);
			flow_resume(&flow->resume);
		}
	}
}

static void run_until_done(void)
{
	u64 deadline = sim_now + PATIENCE;

	for (u32 i = 0; i < model->nflows; i++) {
		struct flow *flow = model->flows[i];

		while (flow->quota || flow->first)
			expect(sim_step(deadline), "QP %#x hangs at request %d", flow->qp->qpn,
			       flow->first ? flow->first->id : -1);
	}
}

static void mixed(void)
{
	model = world_alloc(sizeof(*model));
	build();
	trace("MTU %lu; drop %u, duplicate %u, reorder %u, straggle %u per mille; latency %llu",
	      BIT(model->log_mtu), net.drop, net.duplicate, net.reorder, net.straggle, net.latency);

	for (u32 i = 0; i < model->nnodes; i++)
		if (model->nodes[i].mr->pager)
			take_pages_away(&model->nodes[i]);
	if (!model->perfect)
		sim_alloc_faults = one_of(0, 0, 100);
	if (!model->perfect && chance(300)) {
		sim_run(below(10 * net.latency + model->pace));
		partition();
	}
	run_until_done();

	/* Old packets must change nothing, whether their DC sessions are still there or not. */
	net.record = 0;
	net_replay(MS);
	sim_run(45 * SECONDS);
	for (u32 i = 0; i < nhosts; i++)
		expect(!atomic_read(&hosts[i]->eng.dc_sessions), "host %u keeps DC sessions", i);
	net_replay(MS);
	sim_run(SECONDS);

	model_verify();
}

/* Too few seeds reach too little, and prove nothing by that. */
static void mixed_summary(u64 seeds)
{
	static const u8 reached[] = {
		MYNA_CNT_LOCAL_COPIES, MYNA_CNT_RETRANSMITS, MYNA_CNT_PROBES, MYNA_CNT_TIMEOUTS,
		MYNA_CNT_DUPLICATES, MYNA_CNT_EARLY, MYNA_CNT_RX_SEQ_NAKS, MYNA_CNT_RX_RNR_NAKS,
		MYNA_CNT_RX_ERROR_NAKS, MYNA_CNT_RX_CNPS, MYNA_CNT_RX_HOLES, MYNA_CNT_DC_BUSY,
		MYNA_CNT_DC_KEY_VIOLATIONS, MYNA_CNT_PAGE_FAULTS,
	};
	const u64 *done = tally.requests, *counted = tally.counters;

	printf("# %llu RC, %llu XRC, %llu DC, %llu UC and %llu UD requests moved %llu MiB\n",
	       done[MLX5_QP_ST_RC], done[MLX5_QP_ST_XRC], done[MLX5_QP_ST_DCI], done[MLX5_QP_ST_UC],
	       done[MLX5_QP_ST_UD], tally.bytes / MIB);
	printf("# %llu packets, %llu sent again; %llu direct copies; %llu QPs ended in error\n",
	       counted[MYNA_CNT_TX_PACKETS], counted[MYNA_CNT_RETRANSMITS],
	       counted[MYNA_CNT_LOCAL_COPIES], tally.failures);
	for (u32 i = 0; seeds >= 200 && i < ARRAY_SIZE(reached); i++)
		expect(counted[reached[i]], "no seed has moved counter %u", reached[i]);
}

static void replay(void)
{
	u64 seed = sim_seed, digest;

	mixed();
	digest = sim_digest;
	sim_finish();
	sim_start(seed);
	mixed();
	expect_eq(sim_digest, digest);
}

const struct test mixed_tests[] = {
	{ "mixed", mixed, 1, "random traffic under faults agrees with the model", mixed_summary },
	{ "replay", replay, 100, "a seed gives the same run twice" },
	{}
};
