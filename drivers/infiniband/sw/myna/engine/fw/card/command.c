// SPDX-License-Identifier: GPL-2.0
/* The card's command table, and the states that a function passes through as it starts. */
#include "card.h"
#include "fw/table.h"

#define DEFAULT_PORT_MTU	(ETH_FRAME_LEN + MYNA_VLAN_SIZE + ETH_FCS_LEN)
#define ISSI			1	/* the revision of the command interface that has RMPs */

static int change_state(struct myna_cmd *cmd, enum myna_hca_state from, enum myna_hca_state to)
{
	struct myna_hca *hca = myna_hca_of(cmd);

	if (hca->state != from)
		return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;

	hca->state = to;
	return 0;
}

/* Commands that could name another function have this field in the same place. */
static int names_itself(const struct myna_cmd *cmd)
{
	return MLX5_GET(enable_hca_in, cmd->in, function_id) ? MLX5_CMD_STAT_BAD_PARAM_ERR : 0;
}

static int enable(struct myna_cmd *cmd)
{
	return names_itself(cmd) ?: change_state(cmd, MYNA_HCA_DISABLED, MYNA_HCA_ENABLED);
}

static int disable(struct myna_cmd *cmd)
{
	return names_itself(cmd) ?: change_state(cmd, myna_hca_of(cmd)->state, MYNA_HCA_DISABLED);
}

static int start(struct myna_cmd *cmd)
{
	if (myna_hca_of(cmd)->issi != ISSI)
		return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;
	return change_state(cmd, MYNA_HCA_ENABLED, MYNA_HCA_RUNNING);
}

static int tear_down(struct myna_cmd *cmd)
{
	if (MLX5_GET(teardown_hca_in, cmd->in, profile) !=
	    MLX5_TEARDOWN_HCA_IN_PROFILE_GRACEFUL_CLOSE)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return change_state(cmd, MYNA_HCA_RUNNING, MYNA_HCA_ENABLED);
}

static int query_issi(struct myna_cmd *cmd)
{
	MLX5_SET(query_issi_out, cmd->out, current_issi, myna_hca_of(cmd)->issi);
	MLX5_SET(query_issi_out, cmd->out, supported_issi_dw0, BIT(ISSI));
	return 0;
}

static int set_issi(struct myna_cmd *cmd)
{
	if (MLX5_GET(set_issi_in, cmd->in, current_issi) != ISSI)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	myna_hca_of(cmd)->issi = ISSI;
	return 0;
}

/* The firmware keeps its state in the server, so it asks for no pages of the guest. */
static int query_pages(struct myna_cmd *cmd)
{
	return names_itself(cmd);
}

/* Linux 6.1 sends this even to give no page. */
static int manage_pages(struct myna_cmd *cmd)
{
	if (MLX5_GET(manage_pages_in, cmd->in, input_num_entries))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	return names_itself(cmd);
}

/*
 * When a program closes its device with queues left, mlx5_ib frees its UARs before those
 * queues. So a UAR can go first, and its queues then have no doorbell.
 */
static int free_uar(struct myna_cmd *cmd)
{
	struct myna_uar *uar = cmd->obj;

	if (atomic_read(&uar->obj.users) != uar->num_records)
		return MLX5_CMD_STAT_RES_BUSY;

	while (uar->num_records) {
		struct myna_dbr *watch = uar->slots[0].watch;

		myna_dbr_unwatch(watch);
		watch->uarn = 0;
		myna_obj_put(uar);
	}
	return myna_obj_destroy(cmd->eng, MYNA_UAR, &uar->obj);
}

/* @name is what a command's layouts are called, before "_in" and "_out". */
#define ROW(op, name, run, names, flags) \
	{ MLX5_CMD_OP_##op, names, flags, SIZE(name##_in), SIZE(name##_out), run }

static const struct myna_command commands[] = {
	ROW(ENABLE_HCA, enable_hca, enable, NOTHING, 0),
	ROW(DISABLE_HCA, disable_hca, disable, NOTHING, ALWAYS),
	ROW(QUERY_ISSI, query_issi, query_issi, NOTHING, 0),
	ROW(SET_ISSI, set_issi, set_issi, NOTHING, 0),
	ROW(QUERY_PAGES, query_pages, query_pages, NOTHING, 0),
	ROW(MANAGE_PAGES, manage_pages, manage_pages, NOTHING, 0),
	ROW(SET_HCA_CAP, set_hca_cap, myna_hca_set_caps, NOTHING, 0),
	ROW(INIT_HCA, init_hca, start, NOTHING, 0),
	ROW(TEARDOWN_HCA, teardown_hca, tear_down, NOTHING, ALWAYS),
	ROW(DEALLOC_UAR, dealloc_uar, free_uar, MYNA_UAR, USER | ALWAYS),
	ROW(ALLOC_MEMIC, alloc_memic, myna_memic_alloc, NOTHING, 0),
	ROW(DEALLOC_MEMIC, dealloc_memic, myna_memic_dealloc, NOTHING, ALWAYS),

	ROW(ACCESS_REG, access_register, myna_register_access, NOTHING, LIST),
	ROW(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context, myna_vport_query, NOTHING, 0),
	ROW(MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context, myna_vport_modify, NOTHING, LIST),
	ROW(QUERY_VPORT_STATE, query_vport_state, myna_vport_query_state, NOTHING, 0),
	ROW(QUERY_VPORT_COUNTER, query_vport_counter, myna_vport_query_counters, NOTHING, 0),
	ROW(QUERY_HCA_VPORT_PKEY, query_hca_vport_pkey, myna_vport_query_pkey, NOTHING, 0),
	ROW(MAD_IFC, mad_ifc, myna_mad_refuse, NOTHING, 0),

	ROW(CREATE_SQ, create_sq, myna_eth_sq_create, NOTHING, RAW | LIST),
	ROW(MODIFY_SQ, modify_sq, myna_eth_sq_modify, MYNA_ETH_SQ, RAW),
	ROW(QUERY_SQ, query_sq, myna_eth_sq_query, MYNA_ETH_SQ, RAW | ALWAYS),
	ROW(DESTROY_SQ, destroy_sq, NULL, MYNA_ETH_SQ, RAW | ALWAYS),
	ROW(CREATE_RQ, create_rq, myna_eth_rq_create, NOTHING, RAW | LIST),
	ROW(MODIFY_RQ, modify_rq, myna_eth_rq_modify, MYNA_ETH_RQ, RAW),
	ROW(QUERY_RQ, query_rq, myna_eth_rq_query, MYNA_ETH_RQ, RAW | ALWAYS),
	ROW(DESTROY_RQ, destroy_rq, NULL, MYNA_ETH_RQ, RAW | ALWAYS),

	ROW(ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain, myna_transport_domain_create, NOTHING,
	    USER),
	ROW(DEALLOC_TRANSPORT_DOMAIN, dealloc_transport_domain, NULL, MYNA_TRANSPORT_DOMAIN,
	    USER | ALWAYS),
	ROW(CREATE_TIS, create_tis, myna_tis_create, NOTHING, RAW),
	ROW(DESTROY_TIS, destroy_tis, NULL, MYNA_TIS, RAW | ALWAYS),
	ROW(CREATE_TIR, create_tir, myna_tir_create, NOTHING, RAW),
	ROW(MODIFY_TIR, modify_tir, myna_tir_modify, MYNA_TIR, RAW),
	ROW(DESTROY_TIR, destroy_tir, NULL, MYNA_TIR, RAW | ALWAYS),
	ROW(CREATE_RQT, create_rqt, myna_rqt_create, NOTHING, RAW | LIST),
	ROW(MODIFY_RQT, modify_rqt, myna_rqt_modify, MYNA_RQT, RAW | LIST),
	ROW(DESTROY_RQT, destroy_rqt, NULL, MYNA_RQT, RAW | ALWAYS),

	ROW(CREATE_FLOW_TABLE, create_flow_table, myna_flow_table_create, NOTHING, 0),
	ROW(MODIFY_FLOW_TABLE, modify_flow_table, myna_flow_table_modify, NOTHING, 0),
	ROW(SET_FLOW_TABLE_ROOT, set_flow_table_root, myna_flow_table_set_root, NOTHING, 0),
	ROW(DESTROY_FLOW_TABLE, destroy_flow_table, myna_flow_table_destroy, NOTHING, ALWAYS),
	ROW(CREATE_FLOW_GROUP, create_flow_group, myna_flow_group_create, NOTHING, 0),
	ROW(DESTROY_FLOW_GROUP, destroy_flow_group, myna_flow_group_destroy, NOTHING, ALWAYS),
	ROW(SET_FLOW_TABLE_ENTRY, set_fte, myna_flow_set, NOTHING, LIST),
	ROW(DELETE_FLOW_TABLE_ENTRY, delete_fte, myna_flow_delete, NOTHING, ALWAYS),
	{}
};

/* The Ethernet objects come first in the engine's tables, and go with the others. */
static void reset_port(struct myna_engine *eng)
{
	static const char description[MYNA_NODE_DESC_SIZE] = "myna-card";
	struct myna_hca *hca = container_of(eng, struct myna_hca, eng);

	hca->roce_enabled = false;
	hca->eth.up = false;
	hca->eth.mtu = DEFAULT_PORT_MTU;
	hca->eth.received = (struct myna_port_counters){};
	hca->eth.sent = (struct myna_port_counters){};
	memcpy(hca->node_desc, description, sizeof(description));
	memset(eng->counters.values, 0, MYNA_NUM_COUNTERS * sizeof(*eng->counters.values));
	*eng->traffic = (struct myna_port_traffic){};
}

static const struct myna_extension extension = {
	commands, myna_hca_add_caps, reset_port, myna_memic_init_key,
};

static enum myna_hca_state state_needed(u16 opcode)
{
	switch (opcode) {
	case MLX5_CMD_OP_ENABLE_HCA:
		return MYNA_HCA_DISABLED;
	case MLX5_CMD_OP_DISABLE_HCA:
	case MLX5_CMD_OP_QUERY_ISSI:
	case MLX5_CMD_OP_SET_ISSI:
	case MLX5_CMD_OP_QUERY_PAGES:
	case MLX5_CMD_OP_MANAGE_PAGES:
	case MLX5_CMD_OP_QUERY_HCA_CAP:
	case MLX5_CMD_OP_SET_HCA_CAP:
	case MLX5_CMD_OP_INIT_HCA:
	case MLX5_CMD_OP_NOP:
		return MYNA_HCA_ENABLED;
	default:
		return MYNA_HCA_RUNNING;
	}
}

void myna_hca_exec(struct myna_hca *hca, const void *in, u32 inlen, void *out, u32 outlen)
{
	enum myna_hca_state before = hca->state;

	if (before < state_needed(MLX5_GET(myna_obj_in, in, opcode))) {
		MLX5_SET(myna_obj_out, out, status, MLX5_CMD_STAT_BAD_SYS_STATE_ERR);
		return;
	}

	myna_engine_exec(&hca->eng, in, inlen, out, outlen);
	if (hca->state < before)
		myna_engine_reset(&hca->eng);
	else if (hca->state > before)
		hca->eth.up = hca->state == MYNA_HCA_RUNNING;
}

void myna_hca_reset(struct myna_hca *hca)
{
	hca->state = MYNA_HCA_DISABLED;
	hca->issi = 0;
	myna_engine_reset(&hca->eng);
}

int myna_hca_init(struct myna_hca *hca, const u8 *mac)
{
	int err = myna_engine_init(&hca->eng);

	if (err)
		return err;

	hca->eng.extension = &extension;
	hca->eng.roce_v1 = true;
	hca->eth.eng = &hca->eng;
	memcpy(hca->eth.mac, mac, ETH_ALEN);
	myna_hca_reset(hca);
	return 0;
}
