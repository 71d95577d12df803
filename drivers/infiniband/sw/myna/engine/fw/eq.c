// SPDX-License-Identifier: GPL-2.0
/* Commands on event queues. */
#include "fw.h"

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_eq *eq = container_of(obj, struct myna_eq, obj);

	spin_lock_bh(&eng->event_lock);
	if (eng->async_eq == eq)
		eng->async_eq = NULL;
	myna_eq_cancel_all(eq);
	spin_unlock_bh(&eng->event_lock);

	kvfree(eq->ring.pages);
	kfree_rcu(eq, obj.rcu);
}

static const struct myna_obj_type eq_type = {
	MYNA_EQ, 0, BIT(MYNA_LOG_MAX_EQ) - 1, BIT(MYNA_LOG_MAX_EQ), destroy,
};

int myna_eq_create(struct myna_cmd *cmd)
{
	const void *eqc = MLX5_ADDR_OF(create_eq_in, cmd->in, eq_context_entry);
	bool async = MLX5_GET64(create_eq_in, cmd->in, event_bitmask[0]);
	u32 log_size = MLX5_GET(eqc, eqc, log_eq_size);
	u32 vector = MLX5_GET(eqc, eqc, intr);
	struct myna_engine *eng = cmd->eng;
	struct myna_eq *eq;
	int status;

	if (log_size > MYNA_LOG_MAX_EQ_SIZE || vector >= BIT(MYNA_LOG_MAX_EQ) ||
	    (async && eng->async_eq))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	eq = kzalloc(sizeof(*eq), GFP_KERNEL);
	if (!eq)
		return MLX5_CMD_STAT_NO_RES_ERR;

	spin_lock_init(&eq->lock);
	INIT_LIST_HEAD(&eq->backlog);
	eq->size = BIT(log_size);
	eq->vector = vector;
	status = myna_ring_load(&eq->ring, cmd, MLX5_BYTE_OFF(create_eq_in, pas),
				MLX5_GET(eqc, eqc, log_page_size),
				eq->size * sizeof(struct mlx5_eqe)) ?:
		 myna_obj_add(cmd, &eq_type, &eq->obj);
	if (status) {
		kvfree(eq->ring.pages);
		kfree(eq);
		return status;
	}

	if (async) {
		spin_lock_bh(&eng->event_lock);
		eng->async_eq = eq;
		spin_unlock_bh(&eng->event_lock);
	}
	return 0;
}
