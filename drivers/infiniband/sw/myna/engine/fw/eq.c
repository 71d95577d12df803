// SPDX-License-Identifier: GPL-2.0
/* Commands on event queues. */
#include "fw.h"

static void release(struct myna_eq *eq)
{
	myna_obj_put(eq->uar);
	kvfree(eq->ring.pages);
}

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_eq *eq = container_of(obj, struct myna_eq, obj);

	spin_lock_bh(&eng->event_lock);
	if (eng->async_eq == eq)
		eng->async_eq = NULL;
	if (eng->command_eq == eq)
		eng->command_eq = NULL;
	myna_eq_cancel_all(eq);
	spin_unlock_bh(&eng->event_lock);

	release(eq);
	kfree_rcu(eq, obj.rcu);
}

static const struct myna_obj_type eq_type = {
	MYNA_EQ, 0, BIT(MYNA_LOG_MAX_EQ) - 1, BIT(MYNA_LOG_MAX_EQ), destroy,
};

static int init_eq(struct myna_eq *eq, struct myna_cmd *cmd)
{
	const void *eqc = MLX5_ADDR_OF(create_eq_in, cmd->in, eq_context_entry);
	u32 log_size = MLX5_GET(eqc, eqc, log_eq_size);
	struct myna_engine *eng = cmd->eng;
	struct myna_ring_layout layout = {
		.list = MLX5_BYTE_OFF(create_eq_in, pas),
		.log_page_size = MLX5_GET(eqc, eqc, log_page_size),
		.page_offset = MLX5_GET(eqc, eqc, page_offset),
		.stride = sizeof(struct mlx5_eqe),
	};

	spin_lock_init(&eq->lock);
	INIT_LIST_HEAD(&eq->backlog);
	eq->types = MLX5_GET64(create_eq_in, cmd->in, event_bitmask[0]);
	eq->vector = MLX5_GET(eqc, eqc, intr);
	if (log_size > MYNA_LOG_MAX_EQ_SIZE || eq->vector >= BIT(MYNA_LOG_MAX_EQ) ||
	    (eq->types && cmd->shared) || (eq->types & MYNA_ASYNC_EVENTS && eng->async_eq) ||
	    (eq->types & MYNA_EVENT(CMD) && eng->command_eq))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	eq->uar = myna_obj_get(eng, MYNA_UAR, MLX5_GET(eqc, eqc, uar_page));
	if (!eq->uar)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	eq->size = BIT(log_size);
	layout.bytes = eq->size * layout.stride;
	return myna_ring_load(&eq->ring, cmd, &layout);
}

/* A new EQ is not armed. */
int myna_eq_create(struct myna_cmd *cmd)
{
	struct myna_eq *eq = kzalloc(sizeof(*eq), GFP_KERNEL);
	struct myna_engine *eng = cmd->eng;
	int status;

	if (!eq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	status = init_eq(eq, cmd) ?: myna_obj_add(cmd, &eq_type, &eq->obj);
	if (status) {
		release(eq);
		kfree(eq);
		return status;
	}

	spin_lock_bh(&eng->event_lock);
	if (eq->types & MYNA_ASYNC_EVENTS)
		eng->async_eq = eq;
	if (eq->types & MYNA_EVENT(CMD))
		eng->command_eq = eq;
	spin_unlock_bh(&eng->event_lock);
	return 0;
}
