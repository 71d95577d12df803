// SPDX-License-Identifier: GPL-2.0
/* QUERY_HCA_CAP and QUERY_ADAPTER: what the adapter can do, and its limits. */
#include "fw.h"

/* A ConnectX's, since perftest and UCX choose their features by it */
#define COMPATIBLE_OUI	0x02c9

#define ATOMIC_SIZES	(MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_4_BYTES | \
			 MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES)

static void general_caps(const struct myna_engine *eng, void *cap)
{
	MLX5_SET(cmd_hca_cap, cap, num_ports, 1);
	MLX5_SET(cmd_hca_cap, cap, port_type, MLX5_CAP_PORT_TYPE_ETH);
	MLX5_SET(cmd_hca_cap, cap, roce, 1);
	MLX5_SET(cmd_hca_cap, cap, rc, 1);
	MLX5_SET(cmd_hca_cap, cap, uc, 1);
	MLX5_SET(cmd_hca_cap, cap, ud, 1);
	MLX5_SET(cmd_hca_cap, cap, xrc, 1);
	MLX5_SET(cmd_hca_cap, cap, dct, 1);
	MLX5_SET(cmd_hca_cap, cap, atomic, 1);
	MLX5_SET(cmd_hca_cap, cap, imaicl, 1);	/* memory windows */
	MLX5_SET(cmd_hca_cap, cap, dump_fill_mkey, 1);
	MLX5_SET(cmd_hca_cap, cap, cqe_version, 1);
	MLX5_SET(cmd_hca_cap, cap, vport_counters, 1);
	MLX5_SET(cmd_hca_cap, cap, out_of_seq_cnt, 1);
	MLX5_SET(cmd_hca_cap, cap, rts2rts_qp_counters_set_id, 1);
	MLX5_SET(cmd_hca_cap, cap, umr_extended_translation_offset, 1);
	MLX5_SET(cmd_hca_cap, cap, fixed_buffer_size, 1);
	MLX5_SET(cmd_hca_cap, cap, max_indirection, MYNA_MAX_INDIRECTION);
	MLX5_SET(cmd_hca_cap, cap, log_pg_sz, MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(cmd_hca_cap, cap, cq_oi, 1);
	MLX5_SET(cmd_hca_cap, cap, cq_resize, 1);
	MLX5_SET(cmd_hca_cap, cap, cq_moderation, 1);
	MLX5_SET(cmd_hca_cap, cap, device_frequency_khz, NSEC_PER_MSEC);
	MLX5_SET(cmd_hca_cap, cap, pg, eng->on_demand);
	MLX5_SET(myna_hca_cap, cap, qpc_extension, 1);
	MLX5_SET(myna_hca_cap, cap, dma_mmo_sq, 1);

	MLX5_SET(cmd_hca_cap, cap, log_max_qp, MYNA_LOG_MAX_QP);
	MLX5_SET(cmd_hca_cap, cap, log_max_cq, MYNA_LOG_MAX_CQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_srq, MYNA_LOG_MAX_SRQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_rmp, MYNA_LOG_MAX_SRQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_pd, MYNA_LOG_MAX_PD);
	MLX5_SET(cmd_hca_cap, cap, log_max_xrcd, MYNA_LOG_MAX_XRCD);
	MLX5_SET(cmd_hca_cap, cap, log_max_mkey, MYNA_LOG_MAX_MKEY);
	MLX5_SET(cmd_hca_cap, cap, log_max_mcg, MYNA_LOG_MAX_MCG);
	MLX5_SET(cmd_hca_cap, cap, log_max_eq, MYNA_LOG_MAX_EQ);
	MLX5_SET(cmd_hca_cap, cap, log_max_uctx, MYNA_LOG_MAX_UCTX);
	MLX5_SET(cmd_hca_cap, cap, log_max_umem, MYNA_LOG_MAX_UMEM);
	MLX5_SET(cmd_hca_cap, cap, max_qp_mcg, MYNA_MAX_GROUP_QPS);
	MLX5_SET(cmd_hca_cap, cap, max_qp_cnt, MYNA_MAX_COUNTER_SETS);

	MLX5_SET(cmd_hca_cap, cap, log_max_qp_sz, MYNA_LOG_MAX_WQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_srq_sz, MYNA_LOG_MAX_WQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_cq_sz, MYNA_LOG_MAX_CQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_eq_sz, MYNA_LOG_MAX_EQ_SIZE);
	MLX5_SET(cmd_hca_cap, cap, log_max_msg, MYNA_LOG_MAX_SGE_LEN);
	MLX5_SET(cmd_hca_cap, cap, log_max_klm_list_size, MYNA_LOG_MAX_FAST_PAGES);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_req_qp, MYNA_LOG_MAX_RD_ATOMIC);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_res_qp, MYNA_LOG_MAX_RD_ATOMIC);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_req_dc, MYNA_LOG_MAX_RD_ATOMIC);
	MLX5_SET(cmd_hca_cap, cap, log_max_ra_res_dc, MYNA_LOG_MAX_RD_ATOMIC);
	MLX5_SET(cmd_hca_cap, cap, log_max_dci_stream_channels, MYNA_LOG_MAX_STREAMS);
	MLX5_SET(cmd_hca_cap, cap, log_max_dci_errored_streams, MYNA_LOG_MAX_FAILED_STREAMS);
	MLX5_SET(myna_hca_cap, cap, log_dma_mmo_max_size, MYNA_LOG_MAX_MEMCPY);
	MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_sq_dc, MYNA_MAX_WQE_SIZE);
	MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_sq, MYNA_MAX_WQE_SIZE);
	MLX5_SET(cmd_hca_cap, cap, max_wqe_sz_rq, MLX5_SEND_WQE_DS << MYNA_LOG_MAX_RECV_SGE);
	MLX5_SET(cmd_hca_cap, cap, local_ca_ack_delay, MYNA_LOG_MIN_TIMEOUT);
}

static void atomic_caps(void *cap)
{
	/* Mode 1: the result of an 8-byte atomic is stored in the host's byte order. */
	MLX5_SET(atomic_caps, cap, atomic_req_8B_endianness_mode, 1);
	MLX5_SET(atomic_caps, cap, supported_atomic_req_8B_endianness_mode_1, 1);
	MLX5_SET(atomic_caps, cap, atomic_operations,
		 MYNA_ATOMIC_OPS_PLAIN | MYNA_ATOMIC_OPS_MASKED);
	MLX5_SET(atomic_caps, cap, atomic_size_qp, ATOMIC_SIZES);
	MLX5_SET(atomic_caps, cap, atomic_size_dc, ATOMIC_SIZES);
}

static void roce_caps(const struct myna_engine *eng, void *cap)
{
	MLX5_SET(roce_cap, cap, roce_version,
		 MLX5_ROCE_VERSION_2_CAP | (eng->roce_v1 ? MLX5_ROCE_VERSION_1_CAP : 0));
	MLX5_SET(roce_cap, cap, l3_type, MLX5_ROCE_L3_TYPE_IPV4_CAP | MLX5_ROCE_L3_TYPE_IPV6_CAP);
	MLX5_SET(roce_cap, cap, r_roce_dest_udp_port, MYNA_ROCE_PORT);
	MLX5_SET(roce_cap, cap, r_roce_min_src_udp_port, MYNA_MIN_SPORT);
	MLX5_SET(roce_cap, cap, r_roce_max_src_udp_port, U16_MAX);
	MLX5_SET(roce_cap, cap, roce_address_table_size, MYNA_MAX_GIDS);
}

static void allow_paging(void *transport, bool connected, bool reliable)
{
	MLX5_SET(odp_per_transport_service_cap, transport, send, 1);
	MLX5_SET(odp_per_transport_service_cap, transport, receive, 1);
	MLX5_SET(odp_per_transport_service_cap, transport, srq_receive, 1);
	MLX5_SET(odp_per_transport_service_cap, transport, write, connected);
	MLX5_SET(odp_per_transport_service_cap, transport, read, reliable);
	MLX5_SET(odp_per_transport_service_cap, transport, atomic, reliable);
}

static void paging_caps(void *cap)
{
	allow_paging(MLX5_ADDR_OF(myna_odp_cap, cap, rc), true, true);
	allow_paging(MLX5_ADDR_OF(myna_odp_cap, cap, xrc), true, true);
	allow_paging(MLX5_ADDR_OF(myna_odp_cap, cap, dc), true, true);
	allow_paging(MLX5_ADDR_OF(myna_odp_cap, cap, uc), true, false);
	allow_paging(MLX5_ADDR_OF(myna_odp_cap, cap, ud), false, false);
}

/* The current capabilities are always the maximal ones. */
int myna_caps_query(struct myna_cmd *cmd)
{
	void *cap = MLX5_ADDR_OF(query_hca_cap_out, cmd->out, capability);
	const struct myna_extension *extension = cmd->eng->extension;
	u16 group = cmd->op_mod >> 1;
	bool known = true;

	if (MLX5_GET(query_hca_cap_in, cmd->in, other_function))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (group == MLX5_CAP_GENERAL)
		general_caps(cmd->eng, cap);
	else if (group == MLX5_CAP_ATOMIC)
		atomic_caps(cap);
	else if (group == MLX5_CAP_ROCE)
		roce_caps(cmd->eng, cap);
	else if (group == MLX5_CAP_ODP && cmd->eng->on_demand)
		paging_caps(cap);
	else
		/* Programs ask for these without looking first, and read zeroes as "none". */
		known = cmd->uid && (group == MLX5_CAP_FLOW_TABLE || group == MLX5_CAP_DEV_MEM);
	if (extension)
		known |= extension->caps(cmd->eng, group, cap);
	return known ? 0 : MLX5_CMD_STAT_BAD_PARAM_ERR;
}

int myna_adapter_query(struct myna_cmd *cmd)
{
	void *block = MLX5_ADDR_OF(query_adapter_out, cmd->out, query_adapter_struct);
	static const char board_id[] = "myna-software";

	MLX5_SET(query_adapter_param_block, block, ieee_vendor_id, COMPATIBLE_OUI);
	memcpy(MLX5_ADDR_OF(query_adapter_param_block, block, vsd_contd_psid), board_id,
	       sizeof(board_id));
	if (!cmd->eng->no_vendor_commands)
		memcpy(MLX5_ADDR_OF(query_adapter_param_block, block, vsd), MYNA_VENDOR_SIGNATURE,
		       sizeof(MYNA_VENDOR_SIGNATURE));
	return 0;
}
