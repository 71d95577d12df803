// SPDX-License-Identifier: GPL-2.0
/* Counter sets. An event counts in its QP's set, or else in the port's, number 0. */
#include "fw.h"

int myna_counters_init(struct myna_counter_set *set)
{
	set->values = __alloc_percpu(MYNA_NUM_COUNTERS * sizeof(u64), sizeof(u64));
	return set->values ? 0 : -ENOMEM;
}

static void destroy(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_counter_set *set = container_of(obj, struct myna_counter_set, obj);

	/* QPs count only under their locks, and none uses this set any more. */
	free_percpu(set->values);
	kfree(set);
}

static const struct myna_obj_type counters_type = {
	MYNA_COUNTER_SET, 1, MYNA_MAX_COUNTER_SETS, MYNA_MAX_COUNTER_SETS, destroy,
};

int myna_counters_create(struct myna_cmd *cmd)
{
	struct myna_counter_set *set = kzalloc(sizeof(*set), GFP_KERNEL);
	int status = MLX5_CMD_STAT_NO_RES_ERR;

	if (!set)
		return status;

	if (!myna_counters_init(set))
		status = myna_obj_add(cmd, &counters_type, &set->obj);
	if (status)
		destroy(cmd->eng, &set->obj);
	return status;
}

struct myna_counter_set *myna_counters_find(struct myna_engine *eng, u32 id)
{
	return id ? myna_find(eng, MYNA_COUNTER_SET, id) : &eng->counters;
}

int myna_counters_query(struct myna_cmd *cmd)
{
	__be64 *out = MLX5_ADDR_OF(myna_counters_out, cmd->out, value);
	struct myna_counter_set *set;
	int cpu;

	set = myna_counters_find(cmd->eng, MLX5_GET(myna_obj_in, cmd->in, id));
	if (!set)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	for (int i = 0; i < MYNA_NUM_COUNTERS; i++) {
		u64 sum = 0;

		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(set->values, cpu)[i]);
		out[i] = cpu_to_be64(sum);
	}
	return 0;
}
