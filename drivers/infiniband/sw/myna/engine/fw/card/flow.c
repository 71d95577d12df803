// SPDX-License-Identifier: GPL-2.0
/* Commands for the flow tables of received frames, their groups and their entries. */
#include "card.h"

/* A frame may be compared with every entry, and the other functions wait meanwhile. */
#define MAX_FLOWS	BIT(MYNA_LOG_MAX_ETH_OBJECTS)

enum { FLOW_CREATE = 0, FLOW_MODIFY = 2 };
enum { ROOT_SET = 0, ROOT_CLEAR = 1 };

static void free_flow(struct myna_eth *eth, struct myna_flow *flow)
{
	myna_obj_put(flow->group);
	eth->num_flows--;
	kfree(flow);
}

static void destroy_table(struct myna_engine *eng, struct myna_obj *obj)
{
	struct myna_flow_table *table = container_of(obj, struct myna_flow_table, obj);
	struct myna_eth *eth = &container_of(eng, struct myna_hca, eng)->eth;
	struct myna_flow *flow;
	unsigned long index;

	xa_for_each(&table->flows, index, flow)
		free_flow(eth, flow);
	xa_destroy(&table->flows);
	if (eth->root_table == obj->id)
		eth->root_table = 0;
	kfree(table);
}

static const struct myna_obj_type
	table_type = MYNA_ETH_TYPE_OF(MYNA_FLOW_TABLE, 1, destroy_table),
	group_type = MYNA_ETH_TYPE_OF(MYNA_FLOW_GROUP, 1, myna_plain_destroy);

/* Every command here has these fields in the same place. */
static bool is_for_receiving(const struct myna_cmd *cmd)
{
	return !MLX5_GET(destroy_flow_table_in, cmd->in, other_vport) &&
	       MLX5_GET(destroy_flow_table_in, cmd->in, table_type) == MLX5_FLOW_TABLE_TYPE_NIC_RX;
}

static struct myna_flow_table *named_table(const struct myna_cmd *cmd)
{
	u32 id = MLX5_GET(destroy_flow_table_in, cmd->in, table_id);

	return is_for_receiving(cmd) ? myna_find(cmd->eng, MYNA_FLOW_TABLE, id) : NULL;
}

static bool may_follow(struct myna_cmd *cmd, const struct myna_flow_table *table, u32 next_id)
{
	const struct myna_flow_table *next = myna_find(cmd->eng, MYNA_FLOW_TABLE, next_id);

	return next && next->level > table->level;
}

static int load_miss(struct myna_cmd *cmd, struct myna_flow_table *table, const void *ctx)
{
	u32 next = MLX5_GET(flow_table_context, ctx, table_miss_id);

	switch (MLX5_GET(flow_table_context, ctx, table_miss_action)) {
	case MLX5_FLOW_TABLE_MISS_ACTION_DEF:
		table->miss_table = 0;
		return 0;
	case MLX5_FLOW_TABLE_MISS_ACTION_FWD:
		if (!may_follow(cmd, table, next))
			return MLX5_CMD_STAT_BAD_RES_ERR;
		table->miss_table = next;
		return 0;
	default:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	}
}

int myna_flow_table_create(struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(create_flow_table_in, cmd->in, flow_table_context);
	struct myna_flow_table table = {
		.log_size = MLX5_GET(flow_table_context, ctx, log_size),
		.level = MLX5_GET(flow_table_context, ctx, level),
	};

	if (!is_for_receiving(cmd) || cmd->op_mod || table.level > MYNA_MAX_FLOW_LEVEL ||
	    table.log_size > MYNA_LOG_MAX_FLOW_TABLE ||
	    MLX5_GET(flow_table_context, ctx, reformat_en) ||
	    MLX5_GET(flow_table_context, ctx, decap_en) ||
	    MLX5_GET(flow_table_context, ctx, sw_owner))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	xa_init_flags(&table.flows, XA_FLAGS_ACCOUNT);
	return load_miss(cmd, &table, ctx) ?:
	       myna_plain_add(cmd, &table_type, &table, sizeof(table));
}

int myna_flow_table_modify(struct myna_cmd *cmd)
{
	struct myna_flow_table *table = named_table(cmd);

	if (!table)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (MLX5_GET(modify_flow_table_in, cmd->in, modify_field_select) !=
	    MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return load_miss(cmd, table,
			 MLX5_ADDR_OF(modify_flow_table_in, cmd->in, flow_table_context));
}

int myna_flow_table_set_root(struct myna_cmd *cmd)
{
	struct myna_flow_table *table = named_table(cmd);

	if (!is_for_receiving(cmd) || cmd->op_mod > ROOT_CLEAR)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (cmd->op_mod == ROOT_SET && !table)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	myna_hca_of(cmd)->eth.root_table = cmd->op_mod == ROOT_SET ? table->obj.id : 0;
	return 0;
}

int myna_flow_table_destroy(struct myna_cmd *cmd)
{
	struct myna_flow_table *table = named_table(cmd);

	return table ? myna_obj_destroy(cmd->eng, MYNA_FLOW_TABLE, &table->obj) :
		       MLX5_CMD_STAT_BAD_RES_ERR;
}

/* Only the outer headers can be matched, not a tunnel's inner ones or any metadata. */
int myna_flow_group_create(struct myna_cmd *cmd)
{
	u32 criteria = MLX5_GET(create_flow_group_in, cmd->in, match_criteria_enable);
	struct myna_flow_table *table = named_table(cmd);
	struct myna_flow_group group = {
		.first = MLX5_GET(create_flow_group_in, cmd->in, start_flow_index),
		.last = MLX5_GET(create_flow_group_in, cmd->in, end_flow_index),
	};

	if (!table)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (criteria & ~MLX5_MATCH_OUTER_HEADERS || group.first > group.last ||
	    group.last >= BIT(table->log_size) ||
	    MLX5_GET(create_flow_group_in, cmd->in, group_type))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	group.table = table->obj.id;
	if (criteria)
		memcpy(group.mask, MLX5_ADDR_OF(create_flow_group_in, cmd->in, match_criteria),
		       sizeof(group.mask));
	return myna_plain_add(cmd, &group_type, &group, sizeof(group));
}

static struct myna_flow_group *group_in(struct myna_cmd *cmd, const struct myna_flow_table *table,
					u32 id)
{
	struct myna_flow_group *group = myna_find(cmd->eng, MYNA_FLOW_GROUP, id);

	return table && group && group->table == table->obj.id ? group : NULL;
}

int myna_flow_group_destroy(struct myna_cmd *cmd)
{
	struct myna_flow_group *group;

	group = group_in(cmd, named_table(cmd), MLX5_GET(destroy_flow_group_in, cmd->in, group_id));
	return group ? myna_obj_destroy(cmd->eng, MYNA_FLOW_GROUP, &group->obj) :
		       MLX5_CMD_STAT_BAD_RES_ERR;
}

static int load_destinations(struct myna_cmd *cmd, const struct myna_flow_table *table,
			     struct myna_flow *flow)
{
	const void *entry = cmd->in + MLX5_ST_SZ_BYTES(set_fte_in);
	const u32 stride = MLX5_ST_SZ_BYTES(dest_format_struct);

	if (flow->num_destinations > (cmd->inlen - MLX5_ST_SZ_BYTES(set_fte_in)) / stride)
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	for (u32 i = 0; i < flow->num_destinations; i++, entry += stride) {
		u32 type = MLX5_GET(dest_format_struct, entry, destination_type);
		struct myna_destination *to = &flow->destinations[i];

		to->id = MLX5_GET(dest_format_struct, entry, destination_id);
		to->is_table = type == MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE;
		if (!to->is_table && type != MLX5_IFC_FLOW_DESTINATION_TYPE_TIR)
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
		if (to->is_table ? !may_follow(cmd, table, to->id) :
				   !myna_find(cmd->eng, MYNA_TIR, to->id))
			return MLX5_CMD_STAT_BAD_RES_ERR;
	}
	return 0;
}

/* Drivers send the whole entry also when they modify a part of it. */
int myna_flow_set(struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(set_fte_in, cmd->in, flow_context);
	u32 count = MLX5_GET(flow_context, ctx, destination_list_size);
	u32 index = MLX5_GET(set_fte_in, cmd->in, flow_index);
	u32 action = MLX5_GET(flow_context, ctx, action);
	struct myna_flow_table *table = named_table(cmd);
	struct myna_eth *eth = &myna_hca_of(cmd)->eth;
	struct myna_flow_group *group;
	struct myna_flow *flow, *old;
	int status;

	group = group_in(cmd, table, MLX5_GET(flow_context, ctx, group_id));
	if (!group)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	old = xa_load(&table->flows, index);
	if (cmd->op_mod != (old ? FLOW_MODIFY : FLOW_CREATE) || index < group->first ||
	    index > group->last || count > BIT(MYNA_LOG_MAX_DESTINATIONS) ||
	    action != (count ? MLX5_FLOW_CONTEXT_ACTION_FWD_DEST : MLX5_FLOW_CONTEXT_ACTION_DROP) ||
	    MLX5_GET(flow_context, ctx, extended_destination))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (!old && eth->num_flows >= MAX_FLOWS)
		return MLX5_CMD_STAT_LIM_ERR;

	flow = kmalloc(struct_size(flow, destinations, count), GFP_KERNEL_ACCOUNT);
	if (!flow)
		return MLX5_CMD_STAT_NO_RES_ERR;

	flow->num_destinations = count;
	flow->tag = MLX5_GET(flow_context, ctx, flow_tag);
	memcpy(flow->value, MLX5_ADDR_OF(flow_context, ctx, match_value), sizeof(flow->value));
	status = load_destinations(cmd, table, flow);
	if (!status && !old && xa_insert(&table->flows, index, flow, GFP_KERNEL_ACCOUNT))
		status = MLX5_CMD_STAT_NO_RES_ERR;
	if (status) {
		kfree(flow);
		return status;
	}

	flow->group = myna_obj_get(cmd->eng, MYNA_FLOW_GROUP, group->obj.id);
	eth->num_flows++;
	if (old)
		free_flow(eth, xa_store(&table->flows, index, flow, GFP_KERNEL));
	return 0;
}

int myna_flow_delete(struct myna_cmd *cmd)
{
	struct myna_flow_table *table = named_table(cmd);
	struct myna_flow *flow;

	flow = table ? xa_erase(&table->flows, MLX5_GET(delete_fte_in, cmd->in, flow_index)) : NULL;
	if (!flow)
		return MLX5_CMD_STAT_BAD_RES_ERR;

	free_flow(&myna_hca_of(cmd)->eth, flow);
	return 0;
}
