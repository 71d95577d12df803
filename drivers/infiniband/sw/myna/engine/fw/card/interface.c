// SPDX-License-Identifier: GPL-2.0
/* Commands for transport domains, their send and receive interfaces (TIS, TIR), and RQ tables. */
#include "card.h"

#define HASH_FIELDS	(MLX5_HASH_FIELD_SEL_SRC_IP | MLX5_HASH_FIELD_SEL_DST_IP | \
			 MLX5_HASH_FIELD_SEL_L4_SPORT | MLX5_HASH_FIELD_SEL_L4_DPORT)

/* A plain object is one allocation, which holds no other object. */
void myna_plain_destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	kfree(obj);
}

/* Publish a copy of @obj, which starts with a struct myna_obj. */
int myna_plain_add(struct myna_cmd *cmd, const struct myna_obj_type *type, const void *obj,
		   size_t size)
{
	void *copy = kmalloc(size, GFP_KERNEL_ACCOUNT);
	int status;

	if (!copy)
		return MLX5_CMD_STAT_NO_RES_ERR;

	status = myna_obj_add(cmd, type, memcpy(copy, obj, size));
	if (status)
		kfree(copy);
	return status;
}

static const struct myna_obj_type
	domain_type = MYNA_ETH_TYPE_OF(MYNA_TRANSPORT_DOMAIN, 1, myna_plain_destroy),
	tis_type = MYNA_ETH_TYPE_OF(MYNA_TIS, 1, myna_plain_destroy),
	tir_type = MYNA_ETH_TYPE_OF(MYNA_TIR, 1, myna_plain_destroy),
	rqt_type = MYNA_ETH_TYPE_OF(MYNA_RQT, 1, myna_plain_destroy);

int myna_transport_domain_create(struct myna_cmd *cmd)
{
	struct myna_obj domain = {};

	return myna_plain_add(cmd, &domain_type, &domain, sizeof(domain));
}

int myna_tis_create(struct myna_cmd *cmd)
{
	struct myna_tis tis = { .domain = MLX5_GET(create_tis_in, cmd->in, ctx.transport_domain) };

	if (MLX5_GET(create_tis_in, cmd->in, ctx.tls_en))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (!myna_cmd_find(cmd, MYNA_TRANSPORT_DOMAIN, tis.domain))
		return MLX5_CMD_STAT_BAD_RES_ERR;
	return myna_plain_add(cmd, &tis_type, &tis, sizeof(tis));
}

/* The netdev also asks for an IPsec SPI to be hashed. Those flows hash by address alone. */
static int load_hash(struct myna_tir *tir, const void *tirc)
{
	u32 function = MLX5_GET(tirc, tirc, rx_hash_fn);

	if (function > MLX5_RX_HASH_FN_TOEPLITZ)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	tir->hash_function = function;
	tir->symmetric = MLX5_GET(tirc, tirc, rx_hash_symmetric);
	tir->hash_fields = MLX5_GET(tirc, tirc, rx_hash_field_selector_outer.selected_fields) &
			   HASH_FIELDS;
	memcpy(tir->key, MLX5_ADDR_OF(tirc, tirc, rx_hash_toeplitz_key), sizeof(tir->key));
	return 0;
}

int myna_tir_create(struct myna_cmd *cmd)
{
	const void *tirc = MLX5_ADDR_OF(create_tir_in, cmd->in, ctx);
	u32 dispatch = MLX5_GET(tirc, tirc, disp_type);
	struct myna_tir tir = {
		.domain = MLX5_GET(tirc, tirc, transport_domain),
		.indirect = dispatch == MLX5_TIRC_DISP_TYPE_INDIRECT,
		.loopback = MLX5_GET(tirc, tirc, self_lb_block),
	};

	if (dispatch > MLX5_TIRC_DISP_TYPE_INDIRECT || MLX5_GET(tirc, tirc, tls_en) ||
	    MLX5_GET(tirc, tirc, packet_merge_mask) || MLX5_GET(tirc, tirc, tunneled_offload_en))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	tir.target = tir.indirect ? MLX5_GET(tirc, tirc, indirect_table) :
				    MLX5_GET(tirc, tirc, inline_rqn);
	/* DEVX programs leave the domain at 0, which is in no sender's. */
	if ((tir.domain && !myna_cmd_find(cmd, MYNA_TRANSPORT_DOMAIN, tir.domain)) ||
	    !myna_cmd_find(cmd, tir.indirect ? MYNA_RQT : MYNA_ETH_RQ, tir.target))
		return MLX5_CMD_STAT_BAD_RES_ERR;

	return load_hash(&tir, tirc) ?: myna_plain_add(cmd, &tir_type, &tir, sizeof(tir));
}

int myna_tir_modify(struct myna_cmd *cmd)
{
	const void *tirc = MLX5_ADDR_OF(modify_tir_in, cmd->in, ctx);
	struct myna_tir *tir = cmd->obj;
	int status = 0;

	if (MLX5_GET(modify_tir_in, cmd->in, bitmask.packet_merge) &&
	    MLX5_GET(tirc, tirc, packet_merge_mask))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (MLX5_GET(modify_tir_in, cmd->in, bitmask.hash))
		status = load_hash(tir, tirc);
	if (!status && MLX5_GET(modify_tir_in, cmd->in, bitmask.self_lb_en))
		tir->loopback = MLX5_GET(tirc, tirc, self_lb_block);
	return status;
}

/* Replace the list of @rqt with the one in the context at @rqtc, if all of that is good. */
static int load_rqns(struct myna_cmd *cmd, struct myna_rqt *rqt, const void *rqtc)
{
	const __be32 *list = rqtc + MLX5_ST_SZ_BYTES(rqtc);
	u32 size = MLX5_GET(rqtc, rqtc, rqt_actual_size);

	if (!size || size > rqt->max_size || MLX5_GET(rqtc, rqtc, list_q_type) ||
	    MLX5_GET(rqtc, rqtc, rq_vhca_id_format))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (size > (cmd->in + cmd->inlen - (const void *)list) / sizeof(*list))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	for (u32 i = 0; i < size; i++)
		if (!myna_cmd_find(cmd, MYNA_ETH_RQ, be32_to_cpu(list[i])))
			return MLX5_CMD_STAT_BAD_RES_ERR;

	for (u32 i = 0; i < size; i++)
		rqt->rqns[i] = be32_to_cpu(list[i]);
	rqt->size = size;
	return 0;
}

int myna_rqt_create(struct myna_cmd *cmd)
{
	const void *rqtc = MLX5_ADDR_OF(create_rqt_in, cmd->in, rqt_context);
	u32 max_size = MLX5_GET(rqtc, rqtc, rqt_max_size);
	struct myna_rqt *rqt;
	int status;

	if (max_size > BIT(MYNA_LOG_MAX_RQT_SIZE))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	rqt = kzalloc(struct_size(rqt, rqns, max_size), GFP_KERNEL_ACCOUNT);
	if (!rqt)
		return MLX5_CMD_STAT_NO_RES_ERR;

	rqt->max_size = max_size;
	status = load_rqns(cmd, rqt, rqtc) ?: myna_obj_add(cmd, &rqt_type, &rqt->obj);
	if (status)
		kfree(rqt);
	return status;
}

int myna_rqt_modify(struct myna_cmd *cmd)
{
	if (!MLX5_GET(modify_rqt_in, cmd->in, bitmask.rqn_list))
		return 0;
	return load_rqns(cmd, cmd->obj, MLX5_ADDR_OF(modify_rqt_in, cmd->in, ctx));
}
