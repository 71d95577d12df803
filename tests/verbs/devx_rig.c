// SPDX-License-Identifier: GPL-2.0
/* Write DEVX commands, and drive the queues that they make. */
#include "devx.h"

#define KEY_TAG		0x5a
#define RQ_FROM_RMP	1
#define PSN		0x123
#define PLACE(field)	offsetof(struct rig_memory, field)

const u16 connecting[] = {
	MLX5_CMD_OP_RST2INIT_QP, MLX5_CMD_OP_INIT2RTR_QP, MLX5_CMD_OP_RTR2RTS_QP,
};

/* Commands name their object, and replies a new one, where those for QPs do. */
struct command command(u16 opcode, size_t len, u32 id)
{
	struct command c = { len };

	DEVX_SET(query_qp_in, c.in, opcode, opcode);
	DEVX_SET(query_qp_in, c.in, qpn, id);
	return c;
}

/* An object's number fills the low 24 bits of the word that has @bit. */
void set_number(struct command *c, size_t bit, u32 number)
{
	_devx_set(c->in, number, bit / 32 * 32 + 8, 24);
}

u8 status_of(const void *out)
{
	return DEVX_GET(create_qp_out, out, status);
}

struct object create(struct ibv_context *ctx, struct command c)
{
	struct mlx5dv_devx_obj *handle = ISSUE(obj_create, ctx, &c);

	if (!handle)
		fail(AT, "command %#x: %m, status %#x", DEVX_GET(query_qp_in, c.in, opcode),
		     status_of(c.out));
	return (struct object){ handle, DEVX_GET(create_qp_out, c.out, qpn) };
}

void denied(struct ibv_context *ctx, struct command c, u8 status)
{
	REFUSED(ISSUE(obj_create, ctx, &c), EREMOTEIO);
	EQ(status_of(c.out), status);
}

u32 pdn_of(struct ibv_pd *pd)
{
	struct mlx5dv_pd numbers = {};
	struct mlx5dv_obj obj = { .pd = { pd, &numbers } };

	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_PD));
	return numbers.pdn;
}

u32 srqn_of(struct ibv_srq *srq)
{
	struct mlx5dv_srq numbers = { .comp_mask = MLX5DV_SRQ_MASK_SRQN };
	struct mlx5dv_obj obj = { .srq = { srq, &numbers } };

	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_SRQ));
	return numbers.srqn;
}

u32 key_of(struct object key)
{
	return key.id << 8 | KEY_TAG;
}

struct host *another_context(const struct host *h)
{
	struct host *other = MUST(malloc(sizeof(*other)));

	*other = *h;
	other->ctx = MUST(ibv_open_device(h->device));
	other->pd = MUST(ibv_alloc_pd(other->ctx));
	return other;
}

/* None of these sets a umem's valid bit, which is the driver's to set. */
struct command cq_command(const struct rig *r)
{
	struct command c = COMMAND(CREATE_CQ, create_cq_in, 0);
	void *cqc = DEVX_ADDR_OF(create_cq_in, c.in, cq_context);

	DEVX_SET(cqc, cqc, log_cq_size, LOG_DEPTH);
	DEVX_SET(cqc, cqc, uar_page, r->uar->page_id);
	/* Kernels differ in their names for the EQ's field, which is the word after this one. */
	set_number(&c, BIT_AT(create_cq_in, cq_context.cq_max_count) + 32, r->eqn);
	DEVX_SET64(cqc, cqc, dbr_addr, PLACE(cq_record));
	set_number(&c, CQ_RECORD_UMEM, r->umem->umem_id);
	set_number(&c, CQ_RING_UMEM, r->umem->umem_id);
	_devx_set64(c.in, PLACE(cq), CQ_RING_OFFSET);
	return c;
}

struct command rmp_command(const struct rig *r)
{
	struct command c = COMMAND(CREATE_RMP, create_rmp_in, 0);
	void *wq = DEVX_ADDR_OF(create_rmp_in, c.in, ctx.wq);

	DEVX_SET(create_rmp_in, c.in, ctx.state, MLX5_RMPC_STATE_RDY);
	DEVX_SET(wq, wq, wq_type, MLX5_WQ_WQ_TYPE_WQ_CYCLIC);
	DEVX_SET(wq, wq, pd, r->pdn);
	DEVX_SET(wq, wq, log_wq_sz, LOG_DEPTH);
	DEVX_SET(wq, wq, log_wq_stride, __builtin_ctz(sizeof(*r->mem->rmp)));
	DEVX_SET64(wq, wq, dbr_addr, PLACE(rmp_record));
	set_number(&c, RMP_RECORD_UMEM, r->umem->umem_id);
	set_number(&c, RMP_RING_UMEM, r->umem->umem_id);
	_devx_set64(c.in, PLACE(rmp), RMP_RING_OFFSET);
	return c;
}

struct command qp_command(const struct rig *r)
{
	struct command c = COMMAND(CREATE_QP, create_qp_in, 0);
	void *qpc = DEVX_ADDR_OF(create_qp_in, c.in, qpc);

	DEVX_SET(qpc, qpc, st, MLX5_QPC_ST_RC);
	DEVX_SET(qpc, qpc, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	DEVX_SET(qpc, qpc, pd, r->pdn);
	DEVX_SET(qpc, qpc, uar_page, r->uar->page_id);
	DEVX_SET(qpc, qpc, cqn_snd, r->cq.id);
	DEVX_SET(qpc, qpc, cqn_rcv, r->cq.id);
	DEVX_SET(qpc, qpc, log_sq_size, LOG_DEPTH);
	if (r->use_rmp) {
		DEVX_SET(qpc, qpc, rq_type, RQ_FROM_RMP);
		DEVX_SET(qpc, qpc, srqn_rmpn_xrqn, r->rmp.id);
	} else {
		DEVX_SET(qpc, qpc, log_rq_size, LOG_DEPTH);
	}
	DEVX_SET64(qpc, qpc, dbr_addr, PLACE(qp_record));
	set_number(&c, QP_RECORD_UMEM, r->umem->umem_id);
	set_number(&c, QP_RING_UMEM, r->umem->umem_id);
	_devx_set64(c.in, r->use_rmp ? PLACE(sq) : PLACE(rq), QP_RING_OFFSET);
	return c;
}

struct command dct_command(const struct rig *r)
{
	struct command c = COMMAND(CREATE_DCT, create_dct_in, 0);
	void *dctc = DEVX_ADDR_OF(create_dct_in, c.in, dct_context_entry);

	DEVX_SET(dctc, dctc, pd, r->pdn);
	DEVX_SET(dctc, dctc, cqn, r->cq.id);
	DEVX_SET(dctc, dctc, srqn_xrqn, r->rmp.id);
	DEVX_SET(dctc, dctc, rre, 1);
	DEVX_SET(dctc, dctc, rwe, 1);
	DEVX_SET(dctc, dctc, port, 1);
	DEVX_SET(dctc, dctc, mtu, r->host->mtu);
	DEVX_SET(dctc, dctc, min_rnr_nak, 12);
	DEVX_SET(dctc, dctc, my_addr_index, r->host->gid_index);
	DEVX_SET(dctc, dctc, hop_limit, 64);
	DEVX_SET64(dctc, dctc, dc_access_key, DC_KEY);
	return c;
}

static struct command any_key(const struct rig *r, u8 mode, u64 len)
{
	struct command c = COMMAND(CREATE_MKEY, create_mkey_in, 0);
	void *mkc = DEVX_ADDR_OF(create_mkey_in, c.in, memory_key_mkey_entry);

	DEVX_SET(mkc, mkc, access_mode_1_0, mode);
	DEVX_SET(mkc, mkc, pd, r->pdn);
	DEVX_SET(mkc, mkc, qpn, 0xffffff);
	DEVX_SET(mkc, mkc, mkey_7_0, KEY_TAG);
	DEVX_SET(mkc, mkc, lr, 1);
	DEVX_SET(mkc, mkc, lw, 1);
	DEVX_SET(mkc, mkc, rr, 1);
	DEVX_SET(mkc, mkc, rw, 1);
	DEVX_SET64(mkc, mkc, len, len);
	return c;
}

struct command key_command(const struct rig *r)
{
	struct command c = any_key(r, MLX5_MKC_ACCESS_MODE_MTT, DATA_SIZE);

	set_number(&c, KEY_UMEM, r->umem->umem_id);
	_devx_set64(c.in, PLACE(data), KEY_OFFSET);
	return c;
}

/* An indirect key. A KLM has the layout of a data segment. */
struct command list_command(const struct rig *r, const struct mlx5_wqe_data_seg *list, int count)
{
	struct command c;
	u64 len = 0;

	for (int i = 0; i < count; i++)
		len += be32toh(list[i].byte_count);
	c = any_key(r, MLX5_MKC_ACCESS_MODE_KLMS, len);
	DEVX_SET(create_mkey_in, c.in, memory_key_mkey_entry.translations_octword_size, count);
	DEVX_SET(create_mkey_in, c.in, translations_octword_actual_size, count);
	memcpy((u8 *)c.in + c.len, list, count * sizeof(*list));
	c.len += count * sizeof(*list);
	return c;
}

/* Each transition takes from the context what it needs. */
struct command transition(u16 opcode, u32 qpn, const struct host *from, const struct host *to,
			  u32 remote_qpn)
{
	struct command c = command(opcode, DEVX_ST_SZ_BYTES(rts2rts_qp_in), qpn);
	void *qpc = DEVX_ADDR_OF(rts2rts_qp_in, c.in, qpc);
	void *ads = DEVX_ADDR_OF(qpc, qpc, primary_address_path);

	DEVX_SET(qpc, qpc, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	DEVX_SET(qpc, qpc, rre, 1);
	DEVX_SET(qpc, qpc, rwe, 1);
	DEVX_SET(qpc, qpc, mtu, from->mtu < to->mtu ? from->mtu : to->mtu);
	DEVX_SET(qpc, qpc, log_msg_max, 30);
	DEVX_SET(qpc, qpc, remote_qpn, remote_qpn);
	DEVX_SET(qpc, qpc, next_rcv_psn, PSN);
	DEVX_SET(qpc, qpc, next_send_psn, PSN);
	DEVX_SET(qpc, qpc, min_rnr_nak, 12);
	DEVX_SET(qpc, qpc, retry_count, 7);
	DEVX_SET(qpc, qpc, rnr_retry, RETRY_FOREVER);
	DEVX_SET(ads, ads, vhca_port_num, 1);
	DEVX_SET(ads, ads, src_addr_index, from->gid_index);
	DEVX_SET(ads, ads, udp_sport, 0xc000);
	DEVX_SET(ads, ads, hop_limit, 64);
	DEVX_SET(ads, ads, ack_timeout, 17);
	memcpy(DEVX_ADDR_OF(ads, ads, rgid_rip), &to->gid, sizeof(to->gid));
	return c;
}

/* Enough for an RMP or a key. With no UAR mapped, closing the context closes its file. */
struct rig *rig_memory_only(struct host *h)
{
	struct rig *r = MUST(calloc(1, sizeof(*r)));

	r->host = h;
	r->ctx = h->ctx;
	r->pdn = pdn_of(h->pd);
	r->mem = map(sizeof(*r->mem), PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	r->umem = MUST(mlx5dv_devx_umem_reg(r->ctx, r->mem, sizeof(*r->mem),
					    IBV_ACCESS_LOCAL_WRITE));
	return r;
}

struct rig *rig_new(struct host *h, bool use_rmp)
{
	struct rig *r = rig_memory_only(h);

	for (struct mlx5_cqe64 *cqe = r->mem->cq; cqe < END_OF(r->mem->cq); cqe++)
		cqe->op_own = MLX5_CQE_INVALID << 4 | MLX5_CQE_OWNER_MASK;
	random_fill(r->mem->data, DATA_SIZE);
	r->use_rmp = use_rmp;
	r->uar = MUST(mlx5dv_devx_alloc_uar(r->ctx, MLX5DV_UAR_ALLOC_TYPE_BF));
	OK(mlx5dv_devx_query_eqn(r->ctx, 0, &r->eqn));
	r->cq = create(r->ctx, cq_command(r));
	r->rmp = create(r->ctx, rmp_command(r));
	r->qp = create(r->ctx, qp_command(r));
	r->key = create(r->ctx, key_command(r));
	r->lkey = key_of(r->key);
	return r;
}

void rig_free(struct rig *r)
{
	OK(mlx5dv_devx_obj_destroy(r->key.handle));
	OK(mlx5dv_devx_obj_destroy(r->qp.handle));
	OK(mlx5dv_devx_obj_destroy(r->rmp.handle));
	OK(mlx5dv_devx_obj_destroy(r->cq.handle));
	OK(mlx5dv_devx_umem_dereg(r->umem));
	mlx5dv_devx_free_uar(r->uar);
	OK(munmap(r->mem, sizeof(*r->mem)));
	free(r);
}

static void connect_to(struct rig *r, const struct rig *peer)
{
	for (const u16 *opcode = connecting; opcode < END_OF(connecting); opcode++) {
		struct command c = transition(*opcode, r->qp.id, r->host, peer->host, peer->qp.id);

		OK(ISSUE(obj_modify, r->qp.handle, &c));
	}
}

void rig_join(struct rig *a, struct rig *b)
{
	connect_to(a, b);
	if (b != a)
		connect_to(b, a);
}

void rig_receive(struct rig *r, u64 offset, u32 len)
{
	u32 slot = r->received++ % BIT(LOG_DEPTH);
	struct rig_memory *mem = r->mem;

	mlx5dv_set_data_seg(r->use_rmp ? &mem->rmp[slot].data : &mem->rq[slot], len, r->lkey,
			    offset);
	__atomic_store_n(r->use_rmp ? mem->rmp_record : &mem->qp_record[MLX5_RCV_DBR],
			 htobe32(r->received), __ATOMIC_RELEASE);
}

/* A request on the first @len bytes under each key */
void rig_post(struct rig *r, u8 opcode, u32 lkey, u32 rkey, u32 len)
{
	typeof(*r->mem->sq) *wqe = &r->mem->sq[r->sent % BIT(LOG_DEPTH)];
	struct mlx5_wqe_raddr_seg remote = { .rkey = htobe32(rkey) };
	bool rdma = opcode != MLX5_OPCODE_SEND;

	mlx5dv_set_ctrl_seg(&wqe->ctrl, r->sent++, opcode, 0, r->qp.id, MLX5_WQE_CTRL_CQ_UPDATE,
			    2 + rdma, 0, 0);
	memcpy(wqe->segs, &remote, sizeof(remote));
	mlx5dv_set_data_seg(&wqe->segs[rdma], len, lkey, 0);
	__atomic_store_n(&r->mem->qp_record[MLX5_SND_DBR], htobe32(r->sent), __ATOMIC_SEQ_CST);
	__atomic_store_n((u64 *)r->uar->reg_addr, *(u64 *)wqe, __ATOMIC_RELEASE);
}

struct mlx5_cqe64 rig_poll(struct rig *r, u8 opcode)
{
	struct mlx5_cqe64 *slot = &r->mem->cq[r->polled % BIT(LOG_DEPTH)], cqe;
	u8 owner = r->polled++ >> LOG_DEPTH & MLX5_CQE_OWNER_MASK;

	AWAIT((__atomic_load_n(&slot->op_own, __ATOMIC_ACQUIRE) & MLX5_CQE_OWNER_MASK) == owner);
	cqe = *slot;
	__atomic_store_n(r->mem->cq_record, htobe32(r->polled), __ATOMIC_RELEASE);
	EQ(mlx5dv_get_cqe_opcode(&cqe), opcode);
	return cqe;
}

/* Write fresh data from @a to @b, and compare. */
void rig_write(struct rig *a, struct rig *b)
{
	random_fill(a->mem->data, DATA_SIZE);
	rig_post(a, MLX5_OPCODE_RDMA_WRITE, a->lkey, b->lkey, DATA_SIZE);
	rig_poll(a, MLX5_CQE_REQ);
	OK(memcmp(a->mem->data, b->mem->data, DATA_SIZE));
}
