// SPDX-License-Identifier: GPL-2.0
/* The applications of a mixed run, which post random requests and keep receives posted. */
#include "model.h"

#define NOISE_SIZE	(512 * KIB)
#define RESERVE		(128 * KIB)	/* of a node's memory, for short requests */
#define SHORT_LEN	32

/* @len bytes that differ from any others that a run is likely to pick */
static const u8 *noise(u32 len)
{
	static u64 words[NOISE_SIZE / sizeof(u64)];

	if (!words[0]) {
		u64 x = 1;

		for (u32 i = 0; i < ARRAY_SIZE(words); i++) {
			x = x * 6364136223846793005 + 1442695040888963407;
			words[i] = x ^ x >> 32;
		}
	}
	return (u8 *)words + below(NOISE_SIZE - len);
}

static void node_write(struct node *node, u32 offset, const void *from, u32 len)
{
	mr_write(node->mr, offset, from, len);
	memcpy(node->copy + offset, from, len);
}

/* Aligned memory full of noise, with a guard after it */
u32 node_alloc(struct node *node, u32 len)
{
	u32 offset = node->used;

	len = ALIGN(len + 1, 8);
	node->used += len;
	expect(node->used <= node->mr->len, "the run needs more memory than a host has");
	node_write(node, offset, noise(len), len);
	return offset;
}

struct buffer buffer_new(struct node *node, u32 len)
{
	struct buffer buf = { .len = len };
	u32 pieces = between(1, MAX_SGE);

	for (u32 i = 0; i < pieces; i++) {
		u32 skew = below(8);

		buf.lens[i] = i == pieces - 1 ? len : below(len + 1);
		buf.offsets[i] = node_alloc(node, skew + buf.lens[i]) + skew;
		len -= buf.lens[i];
	}
	return buf;
}

static void buffer_sges(const struct node *node, const struct buffer *buf, struct sge *sge)
{
	for (int i = 0; i < MAX_SGE; i++)
		sge[i] = mr_sge(node->mr, buf->offsets[i], buf->lens[i]);
}

void pool_refill(struct event *event)
{
	struct pool *pool = container_of(event, struct pool, refill);
	struct rq *rq = pool->rq;

	for (; pool->free; pool->free--) {
		u32 index = rq->srqn ? rq->head : rq->producer % rq->size;
		struct sge sge[MAX_SGE];

		buffer_sges(pool->node, &pool->buffers[index], sge);
		post_recv(rq, sge, MAX_SGE);
		pool->posted[index] = true;
		pool->credits++;
	}
}

static u8 pick_opcode(const struct flow *flow)
{
	static const u8 opcodes[] = {
		MLX5_OPCODE_SEND, MLX5_OPCODE_SEND_IMM,
		MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_WRITE_IMM,
		MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_ATOMIC_FA,
		MLX5_OPCODE_ATOMIC_FA, MLX5_OPCODE_ATOMIC_CS,
		MLX5_OPCODE_ATOMIC_MASKED_CS, MLX5_OPCODE_ATOMIC_MASKED_FA,
	};
	static const u8 choices[] = {
		[MLX5_QP_ST_UD] = 2, [MLX5_QP_ST_UC] = 5, [MLX5_QP_ST_XRC] = 10,
		[MLX5_QP_ST_DCI] = 12, [MLX5_QP_ST_RC] = 12,
	};

	return opcodes[below(choices[flow->qp->attr.st])];
}

static u32 pick_len(const struct message *msg)
{
	const struct flow *flow = msg->target->flow;
	u32 mtu = BIT(model->log_mtu), most = model->max_len, len;
	u8 st = flow->qp->attr.st;

	if (is_atomic(msg))
		return msg->wr.narrow ? sizeof(u32) : sizeof(u64);
	if (st == MLX5_QP_ST_UD)
		most = min(most, mtu);
	if (max(flow->node->used, msg->target->node->used) + most + RESERVE > flow->node->mr->len)
		most = SHORT_LEN;

	len = one_of(0, below(SHORT_LEN), below(MAX_INLINE), mtu * below(most / mtu + 1),
		     mtu + 1, most, below(most), below(most));
	/* Where its order does not tell which message it is, its first bytes do. */
	if (msg->wr.opcode == MLX5_OPCODE_SEND && st != MLX5_QP_ST_RC && st != MLX5_QP_ST_XRC)
		len = max_t(u32, len, sizeof(msg->id));
	return min(len, most);
}

static void aim(struct message *msg)
{
	struct target *target = msg->target;
	struct myna_atomic *args = &msg->wr.atomic;

	if (is_atomic(msg)) {
		msg->remote = target->window + msg->len * below(32 / msg->len);
		*args = (struct myna_atomic){ rand64(), rand64(), rand64(), BIT_ULL(below(64)) };
		if (msg->wr.narrow)
			args->compare_mask = BIT(below(32));
		if (chance(700))
			memcpy(&args->compare, target->node->copy + msg->remote, msg->len);
		if (msg->wr.opcode == MLX5_OPCODE_ATOMIC_FA && chance(600)) {
			msg->remote = target->node->counter;
			args->swap_add = 1;
		}
	} else if (target->flow->reliable) {
		msg->remote = target->window + below(model->window_len - msg->len);
	} else if (is_write(msg)) {
		msg->remote = node_alloc(target->node, msg->len);
	}
	msg->wr.raddr = target->node->mr->iova + msg->remote;
	msg->wr.rkey = target->node->mr->key;

	/* A read may see later writes, unless they are fenced. */
	for (struct message *earlier = target->first; earlier; earlier = earlier->later)
		if (is_read(earlier) && !is_read(msg) && overlap(earlier, msg))
			msg->wr.flags |= MLX5_FENCE_MODE_FENCE;
}

static void attach_data(struct message *msg)
{
	struct node *node = msg->target->flow->node;
	u32 done = 0;

	if (is_send(msg) || is_write(msg)) {
		msg->data = memcpy(world_alloc(msg->len), noise(msg->len), msg->len);
		memcpy(msg->data, &msg->id, min_t(u32, msg->len, sizeof(msg->id)));
		if (msg->len <= MAX_INLINE && chance(500)) {
			msg->wr.inline_data = msg->data;
			msg->wr.inline_len = msg->len;
			return;
		}
	}

	if (is_atomic(msg))
		msg->local = (struct buffer){ msg->len, { node_alloc(node, 8) }, { msg->len } };
	else
		msg->local = buffer_new(node, msg->len);
	buffer_sges(node, &msg->local, msg->wr.sge);
	msg->wr.nsge = MAX_SGE;
	for (int i = 0; msg->data && i < MAX_SGE; done += msg->local.lens[i++])
		node_write(node, msg->local.offsets[i], msg->data + done, msg->local.lens[i]);
}

/* Spoil a request in some way that suits it, and return the syndrome that it must get. */
static u8 spoil(struct message *msg)
{
	const struct mr *remote = msg->target->node->mr;
	struct wr *wr = &msg->wr;

	if (msg->target->flow->qp->attr.st == MLX5_QP_ST_DCI && chance(200)) {
		wr->key_error = BIT_ULL(below(64));
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	}
	if (msg->data && msg->len && wr->nsge && chance(400)) {
		for (int i = 0; i < MAX_SGE; i++)
			wr->sge[i].key ^= 1;
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	}
	if (wr->opcode == MLX5_OPCODE_SEND) {
		*wr = (struct wr){ MLX5_OPCODE_SEND, .nsge = 1, .to = wr->to, .srqn = wr->srqn };
		wr->sge[0] = mr_sge(msg->target->flow->node->mr, 0,
				    msg->target->pool->buffers->len + 1);
		return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
	}
	if (is_atomic(msg) && chance(500)) {
		wr->raddr += between(1, msg->len - 1);
		return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
	}
	if (is_send(msg) || !msg->len)
		return 0;

	if (chance(500))
		wr->rkey ^= BIT(below(32));
	else
		wr->raddr = remote->iova + remote->len - msg->len + (is_atomic(msg) ? msg->len : 1);
	return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
}

static u32 room(const struct flow *flow)
{
	return BIT(flow->qp->attr.log_sq) - (u16)(flow->qp->producer - flow->completed);
}

/* A DCI may start a request before another target has refused @doomed, unless it is fenced. */
static bool comes_after(const struct message *msg, const struct message *doomed)
{
	const struct message *last = msg->target->flow->last;

	return msg->target->qp == doomed->target->qp || msg->wr.flags & MLX5_FENCE_MODE_FENCE ||
	       doomed->doom == MLX5_CQE_SYNDROME_LOCAL_PROT_ERR ||
	       (last != doomed && last->barred && last->target->qp != doomed->target->qp);
}

static void post_one(struct flow *flow, struct target *target)
{
	struct message *msg = world_alloc(sizeof(*msg));

	expect_true(model->nmessages < MAX_MESSAGES);
	msg->id = model->nmessages++;
	model->messages[msg->id] = msg;
	msg->target = target;
	msg->wr = (struct wr){
		.opcode = pick_opcode(flow), .imm = msg->id, .to = target->qp,
		.srqn = target->pool->rq->srqn,
	};
	msg->wr.narrow = msg->wr.opcode >= MLX5_OPCODE_ATOMIC_MASKED_CS && chance(500);
	msg->len = pick_len(msg);
	aim(msg);
	attach_data(msg);
	if (flow->quota <= flow->doom_at && !flow->doomed)
		msg->doom = spoil(msg);
	if (msg->doom)
		flow->doomed = msg;
	msg->barred = flow->doomed && comes_after(msg, flow->doomed);

	if (!--flow->quota || room(flow) < 2 * WQE_ROOM || chance(500))
		msg->wr.flags |= SIGNALED;
	if (chance(200))
		msg->wr.flags |= MLX5_WQE_CTRL_SOLICITED;
	target->pool->credits -= takes_receive(msg);
	msg->index = post_send(flow->qp, &msg->wr);
	msg->end = flow->qp->producer;
	trace("QP %#x posts %u at %u: opcode %#x, flags %#x, %u bytes at %#x of QP %#x, due %#x",
	      flow->qp->qpn, msg->id, msg->index, msg->wr.opcode, msg->wr.flags, msg->len,
	      msg->remote, target->qp->qpn, msg->doom);

	*(flow->first ? &flow->last->next : &flow->first) = msg;
	flow->last = msg;
	*(target->first ? &target->last->later : &target->first) = msg;
	target->last = msg;
}

void flow_resume(struct event *event)
{
	qp_move(container_of(event, struct flow, resume)->qp, MLX5_CMD_OP_SQD_RTS_QP);
}

void flow_post(struct event *event)
{
	struct flow *flow = container_of(event, struct flow, post);
	struct target *target = &flow->targets[below(flow->ntargets)];
	u16 before = flow->qp->producer;

	for (u32 n = one_of(1, 3, 100); n && flow->quota && room(flow) >= WQE_ROOM; n--) {
		if (chance(400))
			target = &flow->targets[below(flow->ntargets)];
		/* Nothing unreliable may go missing on a perfect network, so it needs a receive. */
		if (!flow->reliable && model->perfect && target->pool->credits <= 0)
			break;
		post_one(flow, target);
	}
	if (flow->qp->producer != before)
		ring(flow->qp);
	if (flow->quota && room(flow) >= WQE_ROOM)
		event_at(event, sim_now + US + below(model->pace));

	/* A pause in SQD must change nothing. */
	if (!flow->doom_at && !flow->may_time_out && !flow->resume.slot && chance(20)) {
		qp_move(flow->qp, MYNA_CMD_OP_RTS2SQD_QP);
		event_at(&flow->resume, sim_now + below(model->pace));
	}
}
