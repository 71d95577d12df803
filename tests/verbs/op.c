// SPDX-License-Identifier: GPL-2.0
/* Post requests, model what they must do to memory, and check what they did. */
#include "end.h"

#define SGE_GAP	3

const enum ibv_wr_opcode data_opcodes[] = { SEND, SEND_IMM, WRITE, WRITE_IMM, READ };

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == FETCH_ADD || opcode == CMP_SWAP;
}

static bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == SEND || opcode == SEND_IMM || opcode == IBV_WR_SEND_WITH_INV;
}

bool takes_receive(enum ibv_wr_opcode opcode)
{
	return is_send(opcode) || opcode == WRITE_IMM;
}

/* Whether the running case's transport has this operation. */
bool supported(enum ibv_wr_opcode opcode)
{
	if (transport == UD)
		return is_send(opcode);
	return transport != UC || (opcode != READ && !is_atomic(opcode));
}

static struct end *target_of(const struct end *e, const struct op *op)
{
	return op->to ?: e->peer;
}

static u32 grh_size(const struct end *e)
{
	return e->opts.transport == UD ? GRH_SIZE : 0;
}

/* Cut @len bytes at @addr into @n pieces, each longer than the one before. */
static int cut(struct ibv_sge *sges, int n, const void *addr, u32 len, u32 lkey)
{
	u32 from = 0, to;

	if (!n)
		n = !!len;
	for (int i = 0; i < n; i++, from = to) {
		to = (u64)len * (i + 1) * (i + 1) / (n * n);
		sges[i] = (struct ibv_sge) { (u64)addr + from + i * SGE_GAP, to - from, lkey };
	}
	return n;
}

static void post_dc(struct end *e, const struct op *op, const struct ibv_send_wr *wr)
{
	u64 raddr = wr->wr.rdma.remote_addr;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(e->qp);
	struct ibv_data_buf pieces[MAX_SGES];
	struct end *to = target_of(e, op);
	u32 rkey = op->rkey ?: to->mr->rkey;

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (op->opcode == SEND)
		ibv_wr_send(qp);
	else if (op->opcode == SEND_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (op->opcode == WRITE)
		ibv_wr_rdma_write(qp, rkey, raddr);
	else if (op->opcode == WRITE_IMM)
		ibv_wr_rdma_write_imm(qp, rkey, raddr, wr->imm_data);
	else if (op->opcode == READ)
		ibv_wr_rdma_read(qp, rkey, raddr);
	else if (op->opcode == FETCH_ADD)
		ibv_wr_atomic_fetch_add(qp, rkey, raddr, op->compare_add);
	else
		ibv_wr_atomic_cmp_swp(qp, rkey, raddr, op->compare_add, op->swap);

	mlx5dv_wr_set_dc_addr_stream(mlx5dv_qp_ex_from_ibv_qp_ex(qp), op->ah ?: e->ah,
				     op->qpn ?: to->qp->qp_num, op->key ?: DC_KEY, op->stream);
	if (op->flags & IBV_SEND_INLINE) {
		for (int i = 0; i < wr->num_sge; i++) {
			pieces[i].addr = (void *)wr->sg_list[i].addr;
			pieces[i].length = wr->sg_list[i].length;
		}
		ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
	} else {
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	}
	OK(ibv_wr_complete(qp));
}

void post(struct end *e, const struct op *op)
{
	struct end *to = target_of(e, op);
	struct ibv_sge sges[MAX_SGES];
	struct ibv_send_wr *bad, wr = {
		.wr_id = op->id,
		.sg_list = sges,
		.opcode = op->opcode,
		.send_flags = op->flags | (op->unsignaled ? 0 : IBV_SEND_SIGNALED),
		.imm_data = op->imm,
		.wr.rdma.remote_addr = (u64)to->buf + op->remote + op->rshift,
		.wr.rdma.rkey = op->rkey ?: to->mr->rkey,
	};

	wr.num_sge = cut(sges, op->sges, e->buf + op->local + op->lshift, op->len,
			 op->lkey ?: e->mr->lkey);
	if (is_atomic(op->opcode)) {
		wr.wr.atomic.rkey = wr.wr.rdma.rkey;
		wr.wr.atomic.compare_add = op->compare_add;
		wr.wr.atomic.swap = op->swap;
	}

	switch (e->opts.transport) {
	case DC:
		post_dc(e, op, &wr);
		return;
	case XRC:
		OK(ibv_get_srq_num(to->srq, &wr.qp_type.xrc.remote_srqn));
		break;
	case UD:
		wr.wr.ud.ah = op->ah ?: e->ah;
		wr.wr.ud.remote_qpn = op->qpn ?: to->qp->qp_num;
		wr.wr.ud.remote_qkey = op->key ?: QKEY;
		break;
	}
	OK(ibv_post_send(e->qp, &wr, &bad));
}

void post_recv_sges(struct end *e, u64 id, struct ibv_sge *sges, int n)
{
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = sges, .num_sge = n };

	OK(e->srq ? ibv_post_srq_recv(e->srq, &wr, &bad) : ibv_post_recv(e->qp, &wr, &bad));
}

/* With UD, the GRH goes at @offset and @len bytes follow it. */
void post_recv(struct end *e, u64 id, size_t offset, u32 len)
{
	struct ibv_sge sge;

	post_recv_sges(e, id, &sge, cut(&sge, 0, e->buf + offset, len + grh_size(e), e->mr->lkey));
}

static void gather(u8 *data, const u8 *from, u32 len, int n)
{
	struct ibv_sge sges[MAX_SGES];

	n = cut(sges, n, from, len, 0);
	for (int i = 0; i < n; i++)
		data = mempcpy(data, (void *)sges[i].addr, sges[i].length);
}

static void scatter(u8 *to, const u8 *data, u32 len, int n)
{
	struct ibv_sge sges[MAX_SGES];

	n = cut(sges, n, to, len, 0);
	for (int i = 0; i < n; data += sges[i++].length)
		memcpy((void *)sges[i].addr, data, sges[i].length);
}

/* A GRH is taken as it arrived, so with UD call this after the completion. */
void model(struct end *e, const struct op *op)
{
	struct end *to = target_of(e, op);
	u8 *remote = to->want + op->remote;
	u8 *local = e->want + op->local;
	u32 grh = grh_size(e);
	u64 word;
	u8 *data;

	if (is_atomic(op->opcode)) {
		memcpy(&word, remote, sizeof(word));
		memcpy(local, &word, sizeof(word));
		if (op->opcode == FETCH_ADD)
			word += op->compare_add;
		else if (word == op->compare_add)
			word = op->swap;
		memcpy(remote, &word, sizeof(word));
	} else if (op->opcode == READ) {
		scatter(local, remote, op->len, op->sges);
	} else {
		data = MUST(malloc(grh + op->len + 1));
		gather(data, to->buf + op->remote, grh, 0);
		gather(data + grh, local, op->len, op->sges);
		scatter(remote, data, grh + op->len, is_send(op->opcode) ? op->recv_sges : 0);
		free(data);
	}
}

void start(struct end *e, const struct op *op)
{
	post(e, op);
	model(e, op);
}

struct ibv_wc next_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc = {};
	u64 since = now();
	int polled;

	while (!(polled = ibv_poll_cq(cq, 1, &wc)))
		if (!waiting(since, PATIENCE))
			fail(AT, "no completion");
	EQ(polled, 1);
	return wc;
}

struct ibv_wc expect(struct end *e, u64 id, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_wc(e->cq);

	if (wc.status != status)
		fail(AT, "%s: \"%s\" (vendor %#x), not \"%s\"",
		     e->opts.target ? "target" : "initiator", ibv_wc_status_str(wc.status),
		     wc.vendor_err, ibv_wc_status_str(status));
	if (id != ANY_ID)
		EQ(wc.wr_id, id);
	return wc;
}

void expect_nothing(struct end *e)
{
	struct ibv_wc wc;

	usleep(QUIET / 1000);
	if (ibv_poll_cq(e->cq, 1, &wc))
		fail(AT, "stray completion %lu: %s", wc.wr_id, ibv_wc_status_str(wc.status));
}

void refill(struct end *e, size_t offset, size_t len)
{
	CHECK(offset + len <= e->size);
	random_fill(e->want + offset, len);
	memcpy(e->buf + offset, e->want + offset, len);
}

void set_word(struct end *e, size_t offset, u64 value)
{
	memcpy(e->want + offset, &value, sizeof(value));
	memcpy(e->buf + offset, &value, sizeof(value));
}

u64 word_at(const struct end *e, size_t offset)
{
	return __atomic_load_n((u64 *)(e->buf + offset), __ATOMIC_ACQUIRE);
}

/* The whole buffer is compared, so a stray write shows as well as a missing one. */
void check_memory(const struct end *e)
{
	u64 since = now();
	size_t i = 0;

	while (memcmp(e->buf, e->want, e->size)) {
		/* Nothing tells when a UC write has arrived. */
		if (e->opts.transport == UC && waiting(since, PATIENCE))
			continue;
		while (i < e->size - 1 && e->buf[i] == e->want[i])
			i++;
		fail(AT, "%s: byte %zu is %#x, not %#x", e->opts.target ? "target" : "initiator",
		     i, e->buf[i], e->want[i]);
	}
}

static void check_sent(struct end *e, const struct op *op)
{
	static const enum ibv_wc_opcode opcodes[] = {
		[WRITE] = IBV_WC_RDMA_WRITE,
		[WRITE_IMM] = IBV_WC_RDMA_WRITE,
		[READ] = IBV_WC_RDMA_READ,
		[FETCH_ADD] = IBV_WC_FETCH_ADD,
		[CMP_SWAP] = IBV_WC_COMP_SWAP,
	};
	struct ibv_wc wc = expect(e, op->id, IBV_WC_SUCCESS);

	EQ(wc.opcode, is_send(op->opcode) ? IBV_WC_SEND : opcodes[op->opcode]);
	EQ(wc.qp_num, e->qp->qp_num);
	if (op->opcode == READ || is_atomic(op->opcode))
		EQ(wc.byte_len, op->len);
}

static struct ibv_wc check_received(struct end *e, const struct op *op)
{
	struct end *to = target_of(e, op);
	struct ibv_wc wc;

	wc = expect(to, op->id, IBV_WC_SUCCESS);
	EQ(wc.opcode, op->opcode == WRITE_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	EQ(wc.byte_len, op->len + grh_size(e));
	EQ(wc.qp_num, to->qp->qp_num);
	EQ(!!(wc.wc_flags & IBV_WC_WITH_IMM), op->opcode == SEND_IMM || op->opcode == WRITE_IMM);
	EQ(!!(wc.wc_flags & IBV_WC_WITH_INV), op->opcode == IBV_WR_SEND_WITH_INV);
	if (op->opcode != SEND)
		EQ(wc.imm_data, op->imm);
	if (e->opts.transport == UD) {
		CHECK(wc.wc_flags & IBV_WC_GRH);
		EQ(wc.src_qp, e->qp->qp_num);
	}
	return wc;
}

/* Returns the receive completion, if there is one. */
struct ibv_wc run(struct end *e, const struct op *op)
{
	struct end *to = target_of(e, op);
	struct ibv_sge sges[MAX_SGES];
	struct ibv_wc wc = {};

	if (op->opcode == READ)
		refill(to, op->remote, op->len);
	else
		refill(e, op->local, op->len);
	if (is_send(op->opcode))
		post_recv_sges(to, op->id, sges, cut(sges, op->recv_sges, to->buf + op->remote,
						     op->len + grh_size(e), to->mr->lkey));
	else if (op->opcode == WRITE_IMM)
		post_recv(to, op->id, 0, 0);

	post(e, op);
	check_sent(e, op);
	if (takes_receive(op->opcode))
		wc = check_received(e, op);
	model(e, op);
	check_memory(e);
	check_memory(to);
	return wc;
}

void fails(struct end *e, enum ibv_wc_status status, const struct op *op)
{
	post(e, op);
	EQ(expect(e, op->id, status).qp_num, e->qp->qp_num);
	check_memory(e);
	check_memory(target_of(e, op));
}

/* Any one of the seven operations that the transport has, of any size and place. */
void run_random(struct end *e)
{
	u32 room = e->size / 2 - MAX_SGES * SGE_GAP - GRH_SIZE;
	struct op op = {
		.len = random_below(transport == UD ? mtu_bytes(e) : room) >> random_below(10),
		.local = random_below(room),
		.remote = random_below(room),
		.id = random_below(~0U),
		.imm = random_below(~0U),
	};

	do
		op.opcode = random_below(FETCH_ADD + 1);
	while (!supported(op.opcode));
	if (is_atomic(op.opcode)) {
		op.len = sizeof(u64);
		op.remote &= ~7;
		op.compare_add = word_at(e->peer, op.remote) + random_below(2);
		op.swap = op.id;
	}
	run(e, &op);
}
