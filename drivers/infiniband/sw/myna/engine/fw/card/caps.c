// SPDX-License-Identifier: GPL-2.0
/* The capabilities that a PCI function has beyond the engine's. */
#include "card.h"

enum { SET_GENERAL = 0, SET_ATOMIC = 3 };	/* in SET_HCA_CAP's op_mod, above bit 0 */

#define ATOMICS_IN_HOST_ORDER	1
#define INLINE_HEADERS_OPTIONAL	2

static void general_caps(void *cap)
{
	MLX5_SET(cmd_hca_cap, cap, eth_net_offloads, 1);
	MLX5_SET(cmd_hca_cap, cap, nic_flow_table, 1);
	MLX5_SET(cmd_hca_cap, cap, uctx_cap, MLX5_UCTX_CAP_RAW_TX);
	MLX5_SET(cmd_hca_cap, cap, modify_rq_counter_set_id, 1);

	MLX5_SET(cmd_hca_cap, cap, log_max_transport_domain, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_sq, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_rq, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_tis, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_tir, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_rqt, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(cmd_hca_cap, cap, log_max_rqt_size, MYNA_LOG_MAX_RQT_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_wq_sz, MYNA_LOG_MAX_WQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_current_uc_list, MYNA_LOG_MAX_UC_LIST);
	MLX5_SET(cmd_hca_cap, cap, log_max_current_mc_list, MYNA_LOG_MAX_MC_LIST);
	MLX5_SET(cmd_hca_cap, cap, log_max_vlan_list, MYNA_LOG_MAX_VLAN_LIST);
	/* Without BlueFlame, this only spaces the doorbells of a UAR page. */
	MLX5_SET(cmd_hca_cap, cap, log_bf_reg_size, ilog2(2 * (MYNA_UAR_SEND_ALT - MYNA_UAR_SEND)));
}

static void ethernet_caps(void *cap)
{
	MLX5_SET(per_protocol_networking_offload_caps, cap, csum_cap, 1);
	MLX5_SET(per_protocol_networking_offload_caps, cap, cqe_checksum_full, 1);
	MLX5_SET(per_protocol_networking_offload_caps, cap, vlan_cap, 1);
	MLX5_SET(per_protocol_networking_offload_caps, cap, wqe_vlan_insert, 1);
	MLX5_SET(per_protocol_networking_offload_caps, cap, self_lb_en_modifiable, 1);
	MLX5_SET(per_protocol_networking_offload_caps, cap, max_lso_cap, MYNA_LOG_MAX_LSO);
	MLX5_SET(per_protocol_networking_offload_caps, cap, rss_ind_tbl_cap, MYNA_LOG_MAX_RQT_SIZE);
	MLX5_SET(per_protocol_networking_offload_caps, cap, wqe_inline_mode,
		 INLINE_HEADERS_OPTIONAL);
}

static void receive_table_caps(void *table)
{
	MLX5_SET(flow_table_prop_layout, table, ft_support, 1);
	MLX5_SET(flow_table_prop_layout, table, flow_modify_en, 1);
	MLX5_SET(flow_table_prop_layout, table, modify_root, 1);
	MLX5_SET(flow_table_prop_layout, table, identified_miss_table_mode, 1);
	MLX5_SET(flow_table_prop_layout, table, flow_table_modify, 1);
	MLX5_SET(flow_table_prop_layout, table, max_ft_level, MYNA_MAX_FLOW_LEVEL);
	MLX5_SET(flow_table_prop_layout, table, log_max_ft_size, MYNA_LOG_MAX_FLOW_TABLE);
	MLX5_SET(flow_table_prop_layout, table, log_max_ft_num, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(flow_table_prop_layout, table, log_max_flow, MYNA_LOG_MAX_ETH_OBJECTS);
	MLX5_SET(flow_table_prop_layout, table, log_max_destination, MYNA_LOG_MAX_DESTINATIONS);
	MLX5_SET(flow_table_prop_layout, table, ft_field_support.outer_ip_version, 1);
}

bool myna_hca_add_caps(struct myna_engine *eng, u16 group, void *cap)
{
	bool has_memic = container_of(eng, struct myna_hca, eng)->has_memic;

	switch (group) {
	case MLX5_CAP_GENERAL:
		general_caps(cap);
		MLX5_SET(cmd_hca_cap, cap, device_memory, has_memic);
		return true;
	case MLX5_CAP_ETHERNET_OFFLOADS:
		ethernet_caps(cap);
		return true;
	case MLX5_CAP_FLOW_TABLE:
		receive_table_caps(MLX5_ADDR_OF(flow_table_nic_cap, cap,
						flow_table_properties_nic_receive));
		return true;
	case MLX5_CAP_DEV_MEM:
		if (has_memic)
			myna_memic_caps(cap);
		return has_memic;
	default:
		return false;
	}
}

/* A driver may ask for less than there is. It keeps all of it, as nothing would be saved. */
int myna_hca_set_caps(struct myna_cmd *cmd)
{
	const void *cap = MLX5_ADDR_OF(set_hca_cap_in, cmd->in, capability);
	bool possible = false;

	if (myna_hca_of(cmd)->state != MYNA_HCA_ENABLED)
		return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;

	if (cmd->op_mod >> 1 == SET_GENERAL)
		possible = MLX5_GET(cmd_hca_cap, cap, log_max_qp) <= MYNA_LOG_MAX_QP &&
			   !MLX5_GET(cmd_hca_cap, cap, log_uar_page_sz) &&
			   !MLX5_GET(cmd_hca_cap, cap, cmdif_checksum);
	else if (cmd->op_mod >> 1 == SET_ATOMIC)
		possible = MLX5_GET(atomic_caps, cap, atomic_req_8B_endianness_mode) ==
			   ATOMICS_IN_HOST_ORDER;
	return possible && !MLX5_GET(set_hca_cap_in, cmd->in, other_function) ? 0 :
	       MLX5_CMD_STAT_BAD_PARAM_ERR;
}
