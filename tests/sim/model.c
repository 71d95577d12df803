// SPDX-License-Identifier: GPL-2.0
/* The model: is each completion one that may happen now, and does memory agree with it? */
#include "model.h"

struct model *model;
struct tally tally;

static u8 *scratch(u32 len)
{
	static u32 room;
	static u8 *bytes;

	if (len >= room) {
		room = len + 1;
		bytes = must_grow(bytes, room);
	}
	return bytes;
}

/* Valid until the next call */
static u8 *actual(const struct node *node, u32 offset, u32 len)
{
	mr_read(node->mr, offset, scratch(len), len);
	return scratch(len);
}

static void compare(const struct node *node, u32 offset, const u8 *wanted, u32 len,
		    const char *what, u32 id)
{
	const u8 *got = actual(node, offset, len);

	if (!memcmp(got, wanted, len))
		return;
	for (u32 i = 0; i < len; i++)
		expect(got[i] == wanted[i],
		       "%s %u: byte %u of %u, at %#x on host %u, is %#x, not %#x",
		       what, id, i, len, offset + i, node->host->index, got[i], wanted[i]);
}

/* The verbs leave the contents of @buf undefined. */
static void forgive(struct node *node, const struct buffer *buf)
{
	for (int i = 0; i < MAX_SGE; i++)
		mr_read(node->mr, buf->offsets[i], node->copy + buf->offsets[i], buf->lens[i]);
}

static void gather(const struct node *node, const struct buffer *buf, u32 skip, void *to, u32 len)
{
	for (int i = 0; i < MAX_SGE; i++) {
		u32 from = min(skip, buf->lens[i]);
		u32 n = min(len, buf->lens[i] - from);

		mr_read(node->mr, buf->offsets[i] + from, to, n);
		skip -= from;
		to += n;
		len -= n;
	}
}

/* @buf has received @len bytes of @data after its first @skip, and is otherwise unchanged. */
static void scatter(struct node *node, const struct buffer *buf, u32 skip, const u8 *data, u32 len,
		    const struct message *msg)
{
	for (int i = 0; i < MAX_SGE; i++) {
		u32 from = min(skip, buf->lens[i]);
		u32 n = min(len, buf->lens[i] - from);
		u8 *copy = node->copy + buf->offsets[i];

		mr_read(node->mr, buf->offsets[i], copy, from);
		memcpy(copy + from, data, n);
		compare(node, buf->offsets[i], copy, buf->lens[i], "buffer of message", msg->id);
		skip -= from;
		data += n;
		len -= n;
	}
}

/* A ripple-carry adder, whose carry stops after each bit of @boundary */
static u64 add_fields(u64 a, u64 b, u64 boundary)
{
	unsigned int carry = 0;
	u64 sum = 0;

	for (int bit = 0; bit < 64; bit++) {
		carry += (a >> bit & 1) + (b >> bit & 1);
		sum |= (u64)(carry & 1) << bit;
		carry = boundary >> bit & 1 ? 0 : carry >> 1;
	}
	return sum;
}

static u64 atomic_result(const struct wr *wr, u64 old)
{
	const struct myna_atomic *args = &wr->atomic;

	switch (wr->opcode) {
	case MLX5_OPCODE_ATOMIC_FA:
		return old + args->swap_add;
	case MLX5_OPCODE_ATOMIC_CS:
		return old == args->compare ? args->swap_add : old;
	case MLX5_OPCODE_ATOMIC_MASKED_FA:
		return add_fields(old, args->swap_add, args->swap_mask);
	default:
		if ((old & args->compare_mask) != (args->compare & args->compare_mask))
			return old;
		return old ^ ((old ^ args->swap_add) & args->swap_mask);
	}
}

static bool counts(const struct message *msg)
{
	return is_atomic(msg) && msg->remote == msg->target->node->counter;
}

/* Carry a request out on the copy of its target's window. Returns an atomic's result, as stored. */
static u64 apply(const struct message *msg)
{
	u8 *copy = msg->target->node->copy + msg->remote;
	u64 old = 0;

	if (is_write(msg)) {
		memcpy(copy, msg->data, msg->len);
	} else if (is_atomic(msg) && !counts(msg)) {
		old = msg->wr.narrow ? *(u32 *)copy : *(u64 *)copy;
		if (msg->wr.narrow) {
			*(u32 *)copy = atomic_result(&msg->wr, old);
			put_unaligned_be32(old, &old);
		} else {
			*(u64 *)copy = atomic_result(&msg->wr, old);
		}
	}
	return old;
}

static void expect_written(const struct message *msg)
{
	for (const struct message *later = msg->later; later; later = later->later)
		if (!is_read(later) && overlap(msg, later))
			return;
	compare(msg->target->node, msg->remote, msg->data, msg->len, "write", msg->id);
}

/* A reliable receive comes once, in order, and after the writes that were posted before it. */
static void expect_in_order(const struct message *msg)
{
	const struct message *earlier;

	expect(!msg->delivered, "message %u is received twice", msg->id);
	for (earlier = msg->target->first; earlier != msg; earlier = earlier->later) {
		expect(earlier->delivered || !takes_receive(earlier),
		       "message %u is received before %u", msg->id, earlier->id);
		if (is_write(earlier))
			expect_written(earlier);
	}
}

static struct message *identify(struct pool *pool, const struct buffer *buf, const struct wc *wc)
{
	u32 skip = pool == pool->node->ud_pool ? GRH_SIZE : 0;
	struct message *msg;
	u32 id = wc->imm;

	for (u32 i = 0; i < model->nports; i++) {
		struct target *target = model->ports[i].inbound;

		if (!target || target->qp->qpn != wc->qpn || !target->flow->reliable)
			continue;
		for (msg = target->first; msg; msg = msg->later)
			if (takes_receive(msg) && !msg->delivered)
				return msg;
		fail("QP %#x receives more than was sent", wc->qpn);
	}

	if (wc->opcode == MLX5_CQE_RESP_SEND)
		gather(pool->node, buf, skip, &id, sizeof(id));
	expect(id < model->nmessages, "QP %#x receives message %#x, which nobody sent",
	       wc->qpn, id);
	return model->messages[id];
}

static void check_receive(struct pool *pool, const struct buffer *buf, const struct wc *wc)
{
	struct message *msg = identify(pool, buf, wc);
	struct flow *flow = msg->target->flow;
	u32 skip = flow->qp->attr.st == MLX5_QP_ST_UD ? GRH_SIZE : 0;

	trace("message %u is received", msg->id);
	expect(!msg->barred, "message %u is received, though it or an earlier one fails", msg->id);
	expect_true(takes_receive(msg) && msg->target->pool == pool);
	expect_eq(wc->qpn, msg->target->qp->qpn);
	expect_eq(wc->opcode, is_write(msg) ? MLX5_CQE_RESP_WR_IMM :
			      has_imm(msg) ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_RESP_SEND);
	expect_eq(wc->len, skip + msg->len);
	expect_eq(wc->solicited, !!(msg->wr.flags & MLX5_WQE_CTRL_SOLICITED));
	if (has_imm(msg))
		expect_eq(wc->imm, msg->id);
	if (skip) {
		u8 grh[GRH_SIZE];

		gather(pool->node, buf, 0, grh, sizeof(grh));
		expect_eq(grh[GRH_SIZE - 1], pool->node->host->gids[0].raw[15]);
		expect_eq(wc->src_qpn, flow->qp->qpn);
	}

	if (flow->reliable || model->perfect)
		expect_in_order(msg);
	msg->delivered = true;
	if (pool->may_be_dirty)
		forgive(pool->node, buf);
	scatter(pool->node, buf, skip, msg->data, is_send(msg) ? msg->len : 0, msg);
	if (is_write(msg))
		expect_written(msg);
}

static void receive_completion(const struct wc *wc)
{
	struct pool *pool = model->ports[wc->user_index].pool;
	u32 index;

	expect(pool, "a receive completes on QP %#x, which has none", wc->qpn);
	index = pool->rq->srqn ? wc->index : wc->index % pool->rq->size;
	expect(index < pool->rq->size && pool->posted[index], "receive %u is not posted", index);
	if (pool->rq->srqn)
		srq_release(pool->rq, index);
	else
		expect_eq(index, pool->next++ % pool->rq->size);
	pool->posted[index] = false;

	if (wc->syndrome) {
		expect(pool->may_fail, "a receive on QP %#x fails with syndrome %#x, cause %u",
		       wc->qpn, wc->syndrome, wc->cause);
		forgive(pool->node, &pool->buffers[index]);
		if (!pool->rq->srqn)
			return;
	} else {
		check_receive(pool, &pool->buffers[index], wc);
	}
	pool->free++;
	event_at(&pool->refill, sim_now + below(model->pace));
}

static void drain(struct cq *cq);

static void counted(struct message *msg)
{
	struct node *node = msg->target->flow->node, *peer = msg->target->node;
	u64 old;

	gather(node, &msg->local, 0, &old, sizeof(old));
	expect(old < mr_word(peer->mr, peer->counter) && !peer->seen[old],
	       "add %u returns %#llx, which is not a fresh count", msg->id, old);
	peer->seen[old] = true;
	peer->adds_done++;
	forgive(node, &msg->local);
}

static void succeeded(struct message *msg)
{
	struct target *target = msg->target;
	struct flow *flow = target->flow;
	u64 old;

	expect(!msg->barred && !msg->doom && !flow->dead, "request %u succeeds, but must fail",
	       msg->id);
	tally.requests[flow->qp->attr.st]++;
	tally.bytes += msg->len;
	if (!flow->reliable)
		return;

	if (takes_receive(msg) && !msg->delivered)
		drain(target->node->recv_cq);
	expect(msg->delivered || !takes_receive(msg), "request %u succeeds unreceived", msg->id);

	old = apply(msg);
	if (is_write(msg))
		expect_written(msg);
	else if (is_read(msg))
		scatter(flow->node, &msg->local, 0, target->node->copy + msg->remote, msg->len,
			msg);
	else if (counts(msg))
		counted(msg);
	else if (is_atomic(msg))
		scatter(flow->node, &msg->local, 0, (u8 *)&old, msg->len, msg);
	target->first = msg->later;
}

static void failed(struct message *msg, const struct wc *wc)
{
	struct flow *flow = msg->target->flow;
	bool allowed;

	if (wc->syndrome == MLX5_CQE_SYNDROME_WR_FLUSH_ERR)
		allowed = flow->dead || flow->may_flush;
	else if (wc->syndrome == MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR)
		allowed = !flow->dead && flow->may_time_out;
	else
		allowed = !flow->dead && wc->syndrome == msg->doom;
	expect(allowed, "request %u on QP %#x fails with syndrome %#x, cause %u; its due is %#x",
	       msg->id, wc->qpn, wc->syndrome, wc->cause, msg->doom);

	tally.failures += !flow->dead;
	flow->dead = true;
	if (is_read(msg) || is_atomic(msg))
		forgive(flow->node, &msg->local);
	if (counts(msg) && !msg->barred)
		msg->target->node->adds_in_doubt++;
}

static void send_completion(const struct wc *wc)
{
	struct flow *flow = model->ports[wc->user_index].flow;
	struct message *msg;

	expect(flow && flow->qp->qpn == wc->qpn, "QP %#x completes under a wrong index", wc->qpn);
	for (msg = flow->first; msg && msg->index != wc->index; msg = msg->next) {
		expect(!(msg->wr.flags & SIGNALED), "request %u has no completion", msg->id);
		succeeded(msg);
	}
	expect(msg, "QP %#x completes WQE %u, which is not outstanding", wc->qpn, wc->index);

	if (wc->syndrome) {
		failed(msg, wc);
	} else {
		expect(msg->wr.flags & SIGNALED, "request %u completes unasked", msg->id);
		expect_eq(wc->wqe_opcode, msg->wr.opcode);
		if (is_read(msg))
			expect_eq(wc->len, msg->len);
		succeeded(msg);
	}
	flow->first = msg->next;
	flow->completed = msg->end;
	event_at(&flow->post, sim_now + below(model->pace));
}

static void drain(struct cq *cq)
{
	struct wc wc;

	while (cq_poll(cq, &wc)) {
		expect_true(wc.user_index < model->nports);
		if (wc.opcode == MLX5_CQE_REQ || wc.opcode == MLX5_CQE_REQ_ERR)
			send_completion(&wc);
		else
			receive_completion(&wc);
	}
}

/* Applications poll only when an event tells them to, so a lost event ends in a hang. */
void model_poll(struct cq *cq)
{
	drain(cq);
	cq_arm(cq, false);
}

/* Whether each byte of a write that may have been cut short is old or new. If so, accept them. */
static bool accept_partial(const struct message *msg, u32 start, u32 len)
{
	struct node *node = msg->target->node;
	const u8 *got = actual(node, start, len);

	for (u32 i = 0; i < len; i++) {
		u32 at = start + i - msg->remote;

		if (got[i] != node->copy[start + i] && (at >= msg->len || got[i] != msg->data[at]))
			return false;
	}
	memcpy(node->copy + start, got, len);
	return true;
}

/* Of the requests that did not succeed, the target has run the first few, in order. */
static void settle_reliable(const struct target *target)
{
	u32 start = target->window, len = model->window_len;

	for (const struct message *msg = target->first; msg && !msg->barred; msg = msg->later) {
		if (!memcmp(actual(target->node, start, len), target->node->copy + start, len) ||
		    (is_write(msg) && accept_partial(msg, start, len)))
			return;
		apply(msg);
	}
}

static void settle_unreliable(const struct target *target)
{
	for (const struct message *msg = target->first; msg; msg = msg->later) {
		expect(msg->delivered || !takes_receive(msg) || !model->perfect,
		       "message %u is lost on a perfect network", msg->id);
		if (is_write(msg) && (model->perfect || msg->delivered))
			apply(msg);
		else if (is_write(msg))
			accept_partial(msg, msg->remote, msg->len);
	}
}

static void verify_node(struct node *node)
{
	u64 count = mr_word(node->mr, node->counter);

	expect(count >= node->adds_done && count <= node->adds_done + node->adds_in_doubt,
	       "host %u counts %llu adds, but %u succeeded and %u failed", node->host->index, count,
	       node->adds_done, node->adds_in_doubt);
	memcpy(node->copy + node->counter, &count, sizeof(count));
	compare(node, 0, node->copy, node->used, "final memory of host", node->host->index);
	for (int i = 0; i < MYNA_NUM_COUNTERS; i++)
		tally.counters[i] += counter(node->host, i);
}

/* All is quiet. Every byte of every host must now be accounted for. */
void model_verify(void)
{
	struct wc wc;

	for (u32 i = 0; i < model->nnodes; i++)
		expect(!cq_poll(model->nodes[i].send_cq, &wc) &&
		       !cq_poll(model->nodes[i].recv_cq, &wc),
		       "a completion on QP %#x raised no event", wc.qpn);

	for (u32 i = 0; i < model->nflows; i++) {
		struct flow *flow = model->flows[i];

		for (u32 j = 0; j < flow->ntargets; j++)
			(flow->reliable ? settle_reliable : settle_unreliable)(&flow->targets[j]);
	}
	for (u32 i = 0; i < model->npools; i++) {
		struct pool *pool = model->pools[i];

		for (u32 j = 0; pool->may_be_dirty && j < pool->rq->size; j++)
			forgive(pool->node, &pool->buffers[j]);
	}
	for (u32 i = 0; i < model->nnodes; i++)
		verify_node(&model->nodes[i]);
}
