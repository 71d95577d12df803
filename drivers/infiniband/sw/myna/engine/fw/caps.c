// SPDX-License-Identifier: GPL-2.0
/* QUERY_HCA_CAP: what the adapter can do, and its limits. */
#include "fw.h"

static void general_caps(void *cap)
{
	MLX5_SET(cmd_hca_cap, cap, num_ports, 1);
	MLX5_SET(cmd_hca_cap, cap, roce, 1);
	MLX5_SET(cmd_hca_cap, cap, uc, 1);
	MLX5_SET(cmd_hca_cap, cap, ud, 1);
	MLX5_SET(cmd_hca_cap, cap, xrc, 1);
	MLX5_SET(cmd_hca_cap, cap, dct, 1);
	MLX5_SET(cmd_hca_cap, cap, atomic, 1);
	MLX5_SET(cmd_hca_cap, cap, cq_oi, 1);
	MLX5_SET(cmd_hca_cap, cap, cq_resize, 1);
	MLX5_SET(cmd_hca_cap, cap, cq_moderation, 1);
	MLX5_SET(cmd_hca_cap, cap, device_frequency_khz, NSEC_PER_MSEC);

	MLX5_SET(cmd_hca_cap, cap, log_max_qp, MYNA_LOG_MAX_QP);
	MLX5_SET(cmd_hca_cap, cap, log_max_cq, MYNA_LOG_MAX_CQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_srq, MYNA_LOG_MAX_SRQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_pd, MYNA_LOG_MAX_PD);
	MLX5_SET(cmd_hca_cap, cap, log_max_xrcd, MYNA_LOG_MAX_XRCD);
	MLX5_SET(cmd_hca_cap, cap, log_max_mkey, MYNA_LOG_MAX_MKEY);
	MLX5_SET(cmd_hca_cap, cap, log_max_mcg, MYNA_LOG_MAX_MCG);
	MLX5_SET(cmd_hca_cap, cap, log_max_eq, MYNA_LOG_MAX_EQ);
	MLX5_SET(cmd_hca_cap, cap, max_qp_mcg, MYNA_MAX_GROUP_QPS);
	MLX5_SET(cmd_hca_cap, cap, max_qp_cnt, MYNA_MAX_COUNTER_SETS);

	MLX5_SET(cmd_hca_cap, cap, log_max_qp_sz, MYNA_LOG_MAX_WQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_srq_sz, MYNA_LOG_MAX_WQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_cq_sz, MYNA_LOG_MAX_CQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_eq_sz, MYNA_LOG_MAX_EQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_msg, MYNA_LOG_MAX_SGE_LEN);
	MLX5_SET(cmd_hca_cap, cap, log_max_klm_list_size, MYNA_LOG_MAX_FAST_PAGES);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_req_qp, MYNA_LOG_MAX_RD_ALLOWED);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_res_qp, MYNA_LOG_MAX_RD_ATOMIC);
	MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_sq, MYNA_MAX_WQE_SIZE);
	MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_rq, MLX5_SEND_WQE_DS << MYNA_LOG_MAX_RECV_SGE);
	MLX5_SET(cmd_hca_cap, cap, local_ca_ack_delay, MYNA_LOG_MIN_TIMEOUT);
}

int myna_caps_query(struct myna_cmd *cmd)
{
	void *cap = MLX5_ADDR_OF(query_hca_cap_out, cmd->out, capability);

	switch (cmd->op_mod >> 1) {
	case MLX5_CAP_GENERAL:
		general_caps(cap);
		return 0;
	case MLX5_CAP_ATOMIC:
		MLX5_SET(atomic_caps, cap, atomic_operations,
			 MYNA_ATOMIC_OPS_PLAIN | MYNA_ATOMIC_OPS_MASKED);
		MLX5_SET(atomic_caps, cap, atomic_size_qp, MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES);
		MLX5_SET(atomic_caps, cap, atomic_size_dc, MLX5_ATOMIC_CAPS_ATOMIC_SIZE_DC_8_BYTES);
		return 0;
	case MLX5_CAP_ROCE:
		MLX5_SET(roce_cap, cap, roce_address_table_size, MYNA_MAX_GIDS);
		return 0;
	default:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	}
}
