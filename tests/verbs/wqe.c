// SPDX-License-Identifier: GPL-2.0
/* WQEs built by hand: good ones run, and malformed or privileged ones fail. */
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "end.h"

#define SEG_SIZE	16

struct write_wqe {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct mlx5_wqe_raddr_seg raddr;
	struct mlx5_wqe_data_seg data;
};

/* Make the WQE at the start of a fresh ring the whole queue, and wait for its end. */
static void submit(struct end *e, u8 opcode, u8 segs, u32 imm, enum ibv_wc_status status)
{
	struct mlx5dv_qp rings = rings_of(e);

	mlx5dv_set_ctrl_seg(rings.sq.buf, 0, opcode, 0, e->qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE,
			    segs, 0, htobe32(imm));
	ring_doorbell(&rings, (segs + 3) / 4 ?: 1);
	expect(e, ANY_ID, status);
}

static struct write_wqe *build_write(struct end *a)
{
	struct write_wqe *wqe = rings_of(a).sq.buf;

	wqe->raddr = (struct mlx5_wqe_raddr_seg) { htobe64((u64)a->peer->buf),
						   htobe32(a->peer->mr->rkey) };
	mlx5dv_set_data_seg(&wqe->data, 100, a->mr->lkey, (u64)a->buf);
	return wqe;
}

static void well_formed(void)
{
	struct end *a = PAIR();

	submit(a, MLX5_OPCODE_NOP, 1, 0, IBV_WC_SUCCESS);
	rejoin(a);
	build_write(a);
	submit(a, MLX5_OPCODE_RDMA_WRITE, 3, 0, IBV_WC_SUCCESS);
	model(a, OP(WRITE, 100));
	SAME(a->peer);
}

/* As UCX sends a header and a payload */
static void inline_then_sge(void)
{
	static const u32 lens[] = { 13, 3000 };
	struct end *a = PAIR();

	for (const u32 *len = lens; len < END_OF(lens); len++) {
		struct mlx5_wqe_data_seg *segs = &build_write(a)->data;
		u32 head = sizeof(*segs) - sizeof(segs->byte_count);

		refill(a, 0, *len);
		segs[0].byte_count = htobe32(MLX5_INLINE_SEG | head);
		memcpy((u8 *)segs + sizeof(segs->byte_count), a->buf, head);
		mlx5dv_set_data_seg(&segs[1], *len - head, a->mr->lkey, (u64)a->buf + head);
		submit(a, MLX5_OPCODE_RDMA_WRITE, 4, 0, IBV_WC_SUCCESS);
		model(a, OP(WRITE, *len));
		SAME(a->peer);
		rejoin(a);
	}
}

static void malformed(void)
{
	static const struct row {
		const char *name;
		int transport;
		u8 opcode, segs;
		u32 byte_count;
	} rows[] = {
		{ "unknown opcode", RC, 0x7f, 3 },
		{ "segmentation offload", RC, MLX5_OPCODE_TSO, 3 },
		{ "no segments", RC, MLX5_OPCODE_RDMA_WRITE, 0 },
		{ "no remote address", RC, MLX5_OPCODE_RDMA_WRITE, 1 },
		{ "no operands", RC, MLX5_OPCODE_ATOMIC_FA, 2 },
		{ "inline data past the end", RC, MLX5_OPCODE_RDMA_WRITE, 3, MLX5_INLINE_SEG | 13 },
		{ "read into inline data", RC, MLX5_OPCODE_RDMA_READ, 3, MLX5_INLINE_SEG | 8 },
		{ "read on UC", UC, MLX5_OPCODE_RDMA_READ, 3 },
		{ "write on UD", UD, MLX5_OPCODE_RDMA_WRITE, 6 },
		{ "no address vector", UD, MLX5_OPCODE_SEND, 2 },
		{ "no address vector", DC, MLX5_OPCODE_SEND, 2 },
	};
	struct end *a = PAIR();

	for (const struct row *r = rows; r < END_OF(rows); r++) {
		if (r->transport != transport)
			continue;
		step("%s", r->name);
		build_write(a)->data.byte_count = htobe32(r->byte_count ?: 100);
		submit(a, r->opcode, r->segs, 0, IBV_WC_LOC_QP_OP_ERR);
		SAME(a);
		SAME(a->peer);
		rejoin(a);
	}
	RUN(a, SEND, 100);
}

/* libmlx5 would make it 8 bytes long, whatever it is given. */
static void short_atomic_result(void)
{
	struct end *a = PAIR();
	struct mlx5_wqe_atomic_seg *operands = (void *)&build_write(a)->data;

	*operands = (struct mlx5_wqe_atomic_seg) { .swap_add = htobe64(1) };
	mlx5dv_set_data_seg((void *)(operands + 1), 4, a->mr->lkey, (u64)a->buf);
	submit(a, MLX5_OPCODE_ATOMIC_FA, 4, 0, IBV_WC_LOC_LEN_ERR);
	SAME(a);
	SAME(a->peer);
}

static struct mlx5_wqe_av *av_of(struct ibv_ah *ah)
{
	struct mlx5dv_ah dv = {};
	struct mlx5dv_obj obj = { .ah = { ah, &dv } };

	OK(mlx5dv_init_obj(&obj, MLX5DV_OBJ_AH));
	return dv.av;
}

/* An address handle is user memory: its MAC is ignored and its GID index checked. */
static void address_vector(void)
{
	struct end *a = PAIR();
	struct mlx5_wqe_av *av = av_of(a->ah);

	memset(av->rmac, 0x42, sizeof(av->rmac));
	RUN(a, SEND, 100);
	av->grh_gid_fl |= htobe32(0xff << 20);
	FAILS(a, IBV_WC_LOC_QP_OP_ERR, SEND, 100);
}

static void dma_key(void)
{
	const struct nlattr *tb[MAX_ATTRS];
	struct ibv_sge sge;
	struct end *a, *b;
	u32 key;

	/* Until this process has a PD, the last one listed is the kernel's. */
	OK(resources(&hosts[0], RDMA_NLDEV_CMD_RES_PD_GET, 0, 0, tb));
	CHECK(tb[RDMA_NLDEV_ATTR_RES_KERN_NAME]);
	key = mnl_attr_get_u32(tb[RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY]);
	a = PAIR();
	b = a->peer;

	build_write(a)->data.lkey = htobe32(key);
	submit(a, MLX5_OPCODE_RDMA_WRITE, 3, 0, IBV_WC_LOC_PROT_ERR);
	rejoin(a);
	FAILS(a, IBV_WC_LOC_PROT_ERR, READ, 100, .lkey = key);
	rejoin(a);
	FAILS(b, IBV_WC_REM_ACCESS_ERR, READ, 100, .rkey = key);
	rejoin(a);
	sge = (struct ibv_sge) { (u64)a->buf, 100, key };
	post_recv_sges(a, 1, &sge, 1);
	FAILS(b, IBV_WC_REM_OP_ERR, SEND, 100);
	EXPECT(a, 1, IBV_WC_LOC_PROT_ERR);
}

/* What a kernel queue posts for REG_MR: a new key context and a list of pages. */
static void fast_register(struct end *e, u32 key)
{
	struct {
		struct mlx5_wqe_ctrl_seg ctrl;
		struct mlx5_wqe_umr_ctrl_seg umr;
		struct mlx5_wqe_mkey_context_seg mkc;
	} *wqe = rings_of(e).sq.buf;
	__be64 *pages = (void *)(wqe + 1);

	memset(wqe, 0, sizeof(*wqe) + 4 * SEG_SIZE);
	wqe->umr.flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE;
	wqe->umr.klm_octowords = htobe16(4);
	/* Every field that can be set, the page size among them. */
	wqe->umr.mkey_mask = htobe64(0x203e2043);
	wqe->mkc.access_flags = 0x7d;
	wqe->mkc.qpn_mkey = htobe32(0xffffff00 | key);
	wqe->mkc.start_addr = htobe64((u64)e->buf);
	wqe->mkc.len = htobe64(PAGE);
	wqe->mkc.translations_octword_size = htobe32(4);
	wqe->mkc.log_page_size = 12;
	pages[0] = htobe64((u64)e->buf | 3);
	submit(e, MLX5_OPCODE_UMR, sizeof(*wqe) / SEG_SIZE + 4, key, IBV_WC_MW_BIND_ERR);
}

static void reg_mr(void)
{
	struct end *a = PAIR(), *b = a->peer;
	u32 keys[] = {
		MUST(ibv_reg_mr(a->pd, a->buf, PAGE, IBV_ACCESS_LOCAL_WRITE))->rkey,
		MUST(ibv_alloc_mw(a->pd, IBV_MW_TYPE_1))->rkey,
		MUST(ibv_alloc_mw(a->pd, IBV_MW_TYPE_2))->rkey,
	};

	for (u32 *key = keys; key < END_OF(keys); key++) {
		step("key %td", key - keys);
		fast_register(a, *key);
		rejoin(a);
		FAILS(b, IBV_WC_REM_ACCESS_ERR, READ, 100, .rkey = *key);
		rejoin(a);
	}
}

static void post_memcpy(struct end *e, u32 lkey, size_t to, size_t from, size_t len)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(e->qp);

	ibv_wr_start(qp);
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED;
	mlx5dv_wr_memcpy(mlx5dv_qp_ex_from_ibv_qp_ex(qp), lkey, (u64)e->buf + to, e->mr->lkey,
			 (u64)e->buf + from, len);
	OK(ibv_wr_complete(qp));
}

static void memcpy_wqe(void)
{
	struct end *a = PAIR(.with_memcpy = true, .size = MIB);
	struct ibv_mr *closed = MUST(ibv_reg_mr(a->pd, a->buf, a->size, 0));

	for (size_t len = 1; len < MIB / 2; len = 9 * len + 2) {
		step("%zu bytes", len);
		post_memcpy(a, a->mr->lkey, MIB / 2 + 3, 5, len);
		EQ(DONE(a, 1).opcode, MLX5DV_WC_MEMCPY);
		memcpy(a->want + MIB / 2 + 3, a->want + 5, len);
		SAME(a);
	}
	post_memcpy(a, closed->lkey, 0, 1000, 100);
	EXPECT(a, 1, IBV_WC_LOC_PROT_ERR);
	SAME(a);
}

const struct test wqe_tests[] = {
	{ "memcpy", memcpy_wqe, RC | DC | MLX5 },
	{ "well_formed", well_formed, RC | MLX5 },
	{ "inline_then_sge", inline_then_sge, RC | MLX5 },
	{ "malformed", malformed, RC | UC | UD | DC | MLX5 },
	{ "short_atomic_result", short_atomic_result, RC | MLX5 },
	{ "address_vector", address_vector, UD | DC | MLX5 },
	{ "dma_key", dma_key, RC | MLX5 },
	{ "reg_mr", reg_mr, RC | MLX5 },
	{}
};
