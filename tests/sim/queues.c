// SPDX-License-Identifier: GPL-2.0
/* Posting and polling, with descriptors laid out as libmlx5 lays them out. */
#include "driver.h"

#define RECV_STRIDE	64

static void *append(u8 **pos, size_t size)
{
	*pos += size;
	return *pos - size;
}

static void append_av(u8 **pos, const struct qp *qp, const struct wr *wr)
{
	struct mlx5_av *av = append(pos, sizeof(*av));
	u8 gid_index = qp->attr.gid_index;

	if (qp->attr.st == MLX5_QP_ST_DCI)
		av->key.dc_key = cpu_to_be64(DC_KEY ^ wr->key_error);
	else
		av->key.qkey.qkey = cpu_to_be32(QKEY ^ wr->key_error);
	av->dqp_dct = cpu_to_be32(MLX5_EXTENDED_UD_AV | (wr->group ? MYNA_24BIT : wr->to->qpn));
	av->hop_limit = 64;
	av->grh_gid_fl = cpu_to_be32(BIT(30) | FIELD_PREP(MYNA_AV_GID_INDEX, gid_index));
	memcpy(av->rgid, wr->group ?: &wr->to->host->gids[gid_index], sizeof(av->rgid));
}

static void append64(u8 **pos, u64 value)
{
	put_unaligned_be64(value, append(pos, sizeof(value)));
}

static void append_remote(u8 **pos, const struct wr *wr)
{
	append64(pos, wr->raddr);
	append64(pos, (u64)wr->rkey << 32);
	if (wr->opcode < MLX5_OPCODE_ATOMIC_CS)
		return;

	if (wr->narrow) {
		bool add = wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA;
		const struct myna_atomic *args = &wr->atomic;

		append64(pos, args->swap_add << 32 | (u32)(add ? args->swap_mask : args->compare));
		append64(pos, add ? 0 : args->swap_mask << 32 | (u32)args->compare_mask);
		return;
	}

	append64(pos, wr->atomic.swap_add);
	append64(pos, wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA ? wr->atomic.swap_mask :
								   wr->atomic.compare);
	if (wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_CS) {
		append64(pos, wr->atomic.swap_mask);
		append64(pos, wr->atomic.compare_mask);
	}
}

static void append_sge(u8 **pos, const struct sge *sge)
{
	append64(pos, (u64)sge->len << 32 | sge->key);
	append64(pos, sge->addr);
}

/* Fill the WQE_ROOM zeroed WQEBBs at @wqe, and return how many bytes that took. */
u32 wqe_build(const struct qp *qp, const struct wr *wr, u8 *wqe)
{
	bool masked = wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_CS ||
		      wr->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA;
	u8 opmod = wr->narrow ? MYNA_OPMOD_4_BYTES : MYNA_OPMOD_8_BYTES;
	struct mlx5_wqe_ctrl_seg *ctrl;
	u8 *pos = wqe;

	ctrl = append(&pos, sizeof(*ctrl));
	if (qp->attr.st == MLX5_QP_ST_XRC)
		put_unaligned_be32(wr->srqn, append(&pos, sizeof(struct mlx5_wqe_xrc_seg)));
	else if (qp->attr.st == MLX5_QP_ST_UD || qp->attr.st == MLX5_QP_ST_DCI)
		append_av(&pos, qp, wr);

	if (wr->opcode == MLX5_OPCODE_RDMA_WRITE || wr->opcode == MLX5_OPCODE_RDMA_WRITE_IMM ||
	    wr->opcode >= MLX5_OPCODE_RDMA_READ)
		append_remote(&pos, wr);

	if (wr->inline_len) {
		put_unaligned_be32(MLX5_INLINE_SEG | wr->inline_len, pos);
		memcpy(pos + 4, wr->inline_data, wr->inline_len);
		pos += ALIGN(4 + wr->inline_len, MLX5_SEND_WQE_DS);
	}
	for (int i = 0; i < wr->nsge; i++)
		if (wr->sge[i].len)
			append_sge(&pos, &wr->sge[i]);

	ctrl->opmod_idx_opcode = cpu_to_be32((masked ? opmod << 24 : 0) |
					     qp->producer << 8 | wr->opcode);
	ctrl->qpn_ds = cpu_to_be32(qp->qpn << 8 | (pos - wqe) / MLX5_SEND_WQE_DS);
	put_unaligned_be16(wr->stream, ctrl->rsvd);
	ctrl->fm_ce_se = wr->flags;
	ctrl->imm = cpu_to_be32(wr->imm);
	return pos - wqe;
}

/* The fields that libmlx5 changes in a window, and that mlx5_ib does in a region */
static u64 umr_mask(const struct umr *umr)
{
	u64 mask = MLX5_MKEY_MASK_FREE | (umr->type2 ? MLX5_MKEY_MASK_QPN : 0);

	if (umr->len || !umr->fast)
		mask |= MLX5_MKEY_MASK_KEY;
	if (umr->len)
		mask |= MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_LW |
			MLX5_MKEY_MASK_RR | MLX5_MKEY_MASK_RW | MLX5_MKEY_MASK_A;
	if (umr->len && umr->fast)
		mask |= MLX5_MKEY_MASK_PAGE_SIZE | MLX5_MKEY_MASK_EN_RINVAL | MLX5_MKEY_MASK_LR;
	return mask;
}

/* As wqe_build() */
u32 umr_build(const struct qp *qp, const struct umr *umr, u8 *wqe)
{
	struct myna_umr_wqe *out = (void *)wqe;
	u32 size = umr->len ? ALIGN(sizeof(*out), MLX5_SEND_WQE_BB) : offsetof(typeof(*out), list);
	u8 *list = (u8 *)&out->list;

	out->ctrl.opmod_idx_opcode = cpu_to_be32(qp->producer << 8 | MLX5_OPCODE_UMR);
	out->ctrl.qpn_ds = cpu_to_be32(qp->qpn << 8 | size / MLX5_SEND_WQE_DS);
	out->ctrl.fm_ce_se = SIGNALED;
	out->ctrl.umr_mkey = cpu_to_be32(umr->key);
	out->umr.flags = (umr->fast && umr->len ? 0 : MLX5_UMR_INLINE) |
			 (umr->len && (umr->fast || umr->type2) ? MLX5_UMR_CHECK_NOT_FREE : 0) |
			 (!umr->len && umr->type2 ? MYNA_UMR_CHECK_QPN : 0);
	out->umr.xlt_octowords = cpu_to_be16(umr->len ? 4 : 0);
	out->umr.mkey_mask = cpu_to_be64(umr_mask(umr));
	out->mkey.flags_pd = cpu_to_be32(umr->fast ? MLX5_MKEY_REMOTE_INVAL : 0);
	out->mkey.status = umr->len ? 0 : MLX5_MKEY_STATUS_FREE;
	out->mkey.flags = umr->access | (umr->fast ? MLX5_PERM_LOCAL_READ : 0);
	out->mkey.qpn_mkey7_0 = cpu_to_be32(qp->qpn << 8 | (umr->key & U8_MAX));
	out->mkey.start_addr = cpu_to_be64(umr->start);
	out->mkey.len = cpu_to_be64(umr->len);
	out->mkey.log2_page_size = PAGE_SHIFT;
	append_sge(&list, &umr->list);
	return size;
}

/* As wqe_build() */
u32 memcpy_build(const struct qp *qp, struct sge to, struct sge from, u8 *wqe)
{
	struct myna_memcpy_wqe *out = (void *)wqe;
	u8 *pos = (u8 *)&out->src;

	out->ctrl.opmod_idx_opcode = cpu_to_be32(MYNA_OPMOD_MEMCPY << 24 | qp->producer << 8 |
						 MYNA_OPCODE_MMO);
	out->ctrl.qpn_ds = cpu_to_be32(qp->qpn << 8 | sizeof(*out) / MLX5_SEND_WQE_DS);
	out->ctrl.fm_ce_se = SIGNALED;
	append_sge(&pos, &from);
	append_sge(&pos, &to);
	return sizeof(*out);
}

/* Write the entries of an indirect key, and return how many octwords they take. */
u32 layout_build(const struct layout *layout, u8 *list)
{
	u32 bytes = 0;

	for (u32 i = 0; i < layout->count; i++)
		bytes += layout->pieces[i].len;
	if (layout->repetitions) {
		append64(&list, (u64)bytes << 32 | MYNA_REPEAT_OP);
		append64(&list, (u64)layout->repetitions << 32 | layout->count);
	}
	for (u32 i = 0; i < layout->count; i++) {
		struct sge piece = layout->pieces[i];

		if (layout->repetitions)
			piece.len = (u32)layout->strides[i] << 16 | (u16)piece.len;
		else if (layout->page_shift)
			piece.len = 0;
		append_sge(&list, &piece);
	}
	return layout->count + !!layout->repetitions;
}

/* As umr_build(), to give the indirect @key a new layout, with the list inline */
u32 umr_build_indirect(const struct qp *qp, u32 key, const struct layout *layout, u8 *wqe)
{
	struct umr umr = {
		.key = key, .access = layout->access, .start = layout->start, .len = layout->len,
	};
	struct myna_umr_wqe *out = (void *)wqe;
	u32 octwords, size;

	size = umr_build(qp, &umr, wqe);
	if (!layout->len)
		return size;

	octwords = ALIGN(layout_build(layout, (u8 *)&out->list), 4);
	size = offsetof(typeof(*out), list) + octwords * MLX5_SEND_WQE_DS;
	out->ctrl.qpn_ds = cpu_to_be32(qp->qpn << 8 | size / MLX5_SEND_WQE_DS);
	out->umr.xlt_octowords = cpu_to_be16(octwords);
	out->umr.mkey_mask |= cpu_to_be64(layout->page_shift ? MLX5_MKEY_MASK_PAGE_SIZE : 0);
	out->mkey.log2_page_size = layout->page_shift;
	return size;
}

/* Copy whole WQEBBs into the ring, and return the counter of the first. */
u16 wqe_post(struct qp *qp, const void *wqe, u32 size)
{
	u16 first = qp->producer;

	for (u32 done = 0; done < size; done += MLX5_SEND_WQE_BB) {
		u32 slot = qp->producer++ % BIT(qp->attr.log_sq);

		memcpy(mem_at(&qp->rq.ring, qp->sq_offset + slot * MLX5_SEND_WQE_BB), wqe + done,
		       MLX5_SEND_WQE_BB);
	}
	return first;
}

/* The adapter learns of it at the next ring(). */
u16 post_send(struct qp *qp, const struct wr *wr)
{
	u8 wqe[WQE_ROOM * MLX5_SEND_WQE_BB] __aligned(8) = {};

	return wqe_post(qp, wqe, wqe_build(qp, wr, wqe));
}

void ring(struct qp *qp)
{
	unsigned int offset = qp->producer & 1 ? MYNA_UAR_SEND : MYNA_UAR_SEND_ALT;
	u64 value = (u64)qp->producer << 40 | qp->qpn << 8;

	/* Publishes the WQEs; pairs with myna_dbr_read(). */
	smp_store_release(&qp->rq.dbr[MLX5_SND_DBR], cpu_to_be32(qp->producer));
	(qp->attr.kernel ? host_store : host_doorbell)(qp->host, offset, value);
}

/* Returns the index that its completion will have, modulo the queue's size. */
u16 post_recv(struct rq *rq, const struct sge *sge, u8 nsge)
{
	u16 index = rq->srqn ? rq->head : rq->producer % rq->size;
	u8 *wqe = mem_at(&rq->ring, index * RECV_STRIDE);
	u8 *pos = wqe;

	if (rq->srqn) {
		struct mlx5_wqe_srq_next_seg *link = append(&pos, sizeof(*link));

		rq->head = be16_to_cpu(link->next_wqe_index) % rq->size;
	}
	for (int i = 0; i < nsge; i++)
		if (sge[i].len)
			append_sge(&pos, &sge[i]);
	if (pos < wqe + RECV_STRIDE)
		append_sge(&pos, &(struct sge){ .key = MYNA_LKEY_END });
	/* Publishes the WQE; pairs with myna_dbr_read(). */
	smp_store_release(&rq->dbr[MLX5_RCV_DBR], cpu_to_be32(++rq->producer));
	return index;
}

void srq_release(struct rq *srq, u16 index)
{
	struct mlx5_wqe_srq_next_seg *link = mem_at(&srq->ring, srq->tail * RECV_STRIDE);

	link->next_wqe_index = cpu_to_be16(index);
	srq->tail = index;
}

bool cq_poll(struct cq *cq, struct wc *wc)
{
	u32 slot = cq->consumer % BIT(cq->log_size);
	struct mlx5_cqe64 *cqe;
	u8 op_own, opcode;

	cqe = mem_at(&cq->ring, ((slot + 1) << cq->log_stride) - sizeof(*cqe));
	/* Pairs with the release in write_cqe(). */
	op_own = smp_load_acquire(&cqe->op_own);
	opcode = op_own >> 4;
	if (opcode == MLX5_CQE_INVALID || (op_own ^ cq->consumer >> cq->log_size) & 1)
		return false;

	*wc = (struct wc){
		.opcode = opcode,
		.wqe_opcode = be32_to_cpu(cqe->sop_drop_qpn) >> 24,
		.solicited = op_own & MYNA_CQE_SOLICITED,
		.index = be16_to_cpu(cqe->wqe_counter),
		.qpn = be32_to_cpu(cqe->sop_drop_qpn) & MYNA_24BIT,
		.user_index = be32_to_cpu(cqe->srqn) & MYNA_24BIT,
		.src_qpn = be32_to_cpu(cqe->flags_rqpn) & MYNA_24BIT,
		.len = be32_to_cpu(cqe->byte_cnt),
		.imm = be32_to_cpu(cqe->immediate),
	};
	if (opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR) {
		wc->syndrome = ((struct mlx5_err_cqe *)cqe)->syndrome;
		wc->cause = ((struct mlx5_err_cqe *)cqe)->vendor_err_synd;
	}
	/* Gives the entry back; pairs with myna_dbr_read(). */
	smp_store_release(&cq->dbr[MYNA_CQ_DBR_CONSUMER], cpu_to_be32(++cq->consumer & MYNA_24BIT));
	trace("host %u polls CQE %u of QP %#x, index %u: syndrome %#x, cause %u", cq->host->index,
	      opcode, wc->qpn, wc->index, wc->syndrome, wc->cause);
	return true;
}

void cq_arm(struct cq *cq, bool solicited)
{
	u32 arm = (solicited ? MLX5_CQ_DB_REQ_NOT_SOL : 0) | (cq->consumer & MYNA_24BIT);

	cq->armed = true;
	cq->dbr[MYNA_CQ_DBR_ARM] = cpu_to_be32(arm);
	(cq->kernel ? host_store : host_doorbell)(cq->host, MYNA_UAR_CQ, (u64)arm << 32 | cq->cqn);
}
