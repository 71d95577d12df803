// SPDX-License-Identifier: GPL-2.0
/* Learning what the adapter can do, and its limits. */
#include <net/addrconf.h>
#include "verbs.h"

/* As many as a WRITE of 512 bytes holds, which is as long as a ConnectX takes one */
#define STANDARD_MAX_SGE	30
/* libmlx5 gives each send request this much of the ring, to have room for binding a window. */
#define REQUEST_BLOCKS		4
/* rxe's limit, which perftest copies from its peer without looking at its own */
#define TOLERATED_RD_ATOMIC	128

#define CAP(field)		MLX5_GET(cmd_hca_cap, cap, field)
#define FIELD_LIMIT(type, field) (BIT(__mlx5_bit_sz(type, field)) - 1)

static void read_limits(struct myna_ib_dev *dev, const void *cap)
{
	struct ib_device_attr *attr = &dev->attr;
	struct myna_ib_caps *caps = &dev->caps;

	caps->log_max_msg = CAP(log_max_msg);
	caps->log_max_rd_atomic = CAP(log_max_ra_req_qp);
	caps->max_rd_atomic = max_t(u32, BIT(caps->log_max_rd_atomic), TOLERATED_RD_ATOMIC);
	caps->max_ring = BIT(CAP(log_max_qp_sz));
	caps->max_send_wqe = CAP(max_wqe_sz_sq);
	caps->max_recv_wqe = CAP(max_wqe_sz_rq);

	attr->max_qp = BIT(CAP(log_max_qp));
	attr->max_qp_wr = caps->max_ring / REQUEST_BLOCKS;
	/* libmlx5 rounds a receive's entries up to a power of two, and reports that number. */
	attr->max_recv_sge = caps->max_recv_wqe / MLX5_SEND_WQE_DS;
	/* A WRITE's control and address segments take the room of two entries. */
	attr->max_send_sge = min_t(int, caps->vendor ? attr->max_recv_sge : STANDARD_MAX_SGE,
				   caps->max_send_wqe / MLX5_SEND_WQE_DS - 2);
	attr->max_sge_rd = attr->max_send_sge;
	attr->max_cq = BIT(CAP(log_max_cq));
	attr->max_cqe = BIT(CAP(log_max_cq_sz)) - 1;
	attr->max_srq = BIT(CAP(log_max_srq));
	attr->max_srq_wr = BIT(CAP(log_max_srq_sz)) - 1;
	attr->max_srq_sge = caps->max_recv_wqe / MLX5_SEND_WQE_DS - 1;
	attr->max_pd = BIT(CAP(log_max_pd));
	attr->max_mr = BIT(CAP(log_max_mkey));
	attr->max_fast_reg_page_list_len = BIT(CAP(log_max_klm_list_size));
	attr->max_qp_rd_atom = BIT(CAP(log_max_ra_res_qp));
	/* rdma_cm asks a peer for this much by default, so a like adapter must be able to agree. */
	attr->max_qp_init_rd_atom = min_t(int, BIT(caps->log_max_rd_atomic), attr->max_qp_rd_atom);
	attr->max_res_rd_atom = attr->max_qp_rd_atom * attr->max_qp;
	attr->max_mcast_grp = BIT(CAP(log_max_mcg));
	attr->max_mcast_qp_attach = CAP(max_qp_mcg);
	attr->max_total_mcast_qp_attach = attr->max_mcast_grp * attr->max_mcast_qp_attach;
	attr->local_ca_ack_delay = CAP(local_ca_ack_delay);
	attr->hca_core_clock = CAP(device_frequency_khz);
}

static u8 registration_fence(u8 needed)
{
	if (needed == MLX5_CAP_UMR_FENCE_NONE)
		return MLX5_FENCE_MODE_NONE;
	return needed == MLX5_CAP_UMR_FENCE_SMALL ? MLX5_FENCE_MODE_INITIATOR_SMALL :
						    MLX5_FENCE_MODE_STRONG_ORDERING;
}

static void read_general(struct myna_ib_dev *dev, const void *cap)
{
	struct ib_device_attr *attr = &dev->attr;
	struct myna_ib_caps *caps = &dev->caps;

	read_limits(dev, cap);
	caps->atomics = CAP(atomic);
	caps->dc = CAP(dct);
	caps->devx = CAP(log_max_uctx);
	caps->device_memory = CAP(device_memory) && dev->bus->ops->map_memic;
	caps->scatter_to_cqe = CAP(sctr_data_cqe);
	caps->cq_resize = CAP(cq_resize);
	/* A ConnectX's own scheme for on-demand paging is not myna's, and is not used. */
	caps->on_demand = MYNA_HAS_ODP && CAP(pg) && caps->vendor && dev->bus->ops->fence;
	caps->page_rights = CAP(pg) && !caps->vendor;
	caps->log_max_streams = CAP(log_max_dci_stream_channels);
	caps->log_max_failed_streams = CAP(log_max_dci_errored_streams);
	caps->umr_atomic = !CAP(umr_modify_atomic_disabled);
	caps->umr_fence = registration_fence(CAP(umr_fence));
	caps->relaxed_write = CAP(relaxed_ordering_write);
	caps->null_key = CAP(dump_fill_mkey);
	caps->port_traffic = CAP(vport_counters);
	caps->counter_sets = CAP(max_qp_cnt);
	caps->transport_counters = CAP(out_of_seq_cnt) && CAP(retransmission_q_counters);
	caps->rts_counters = CAP(rts2rts_qp_counters_set_id);
	caps->names_port = CAP(num_vhca_ports);

	if (CAP(xrc))
		attr->device_cap_flags |= IB_DEVICE_XRC;
	if (!CAP(umr_modify_entity_size_disabled))
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	/* A window is an indirect key, and the only kind that myna's firmware need have. */
	if (CAP(imaicl) || caps->vendor) {
		attr->device_cap_flags |= IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B;
		attr->max_mw = attr->max_mr;
	}
	if (CAP(cq_moderation)) {
		attr->cq_caps.max_cq_moderation_count = FIELD_LIMIT(cqc, cq_max_count);
		attr->cq_caps.max_cq_moderation_period = FIELD_LIMIT(cqc, cq_period);
	}
}

/* With extended atomics, a QP's mode is log2 of its longest operand; @sizes has a bit for each. */
static u8 atomic_mode(u32 ops, u32 sizes)
{
	sizes &= GENMASK(MLX5_ATOMIC_MODE_256B, 0);
	if (ops & MYNA_ATOMIC_OPS_MASKED && sizes)
		return max_t(u8, __fls(sizes), MLX5_ATOMIC_MODE_8B);
	return MLX5_ATOMIC_MODE_IB_COMP;
}

static void read_atomic(struct myna_ib_dev *dev, const void *cap)
{
	u32 sizes = MLX5_GET(atomic_caps, cap, atomic_size_qp);
	u32 ops = MLX5_GET(atomic_caps, cap, atomic_operations);

	/* The verbs want an atomic's result in the host's byte order. */
	if (!(sizes & MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES) ||
	    (ops & MYNA_ATOMIC_OPS_PLAIN) != MYNA_ATOMIC_OPS_PLAIN ||
	    !MLX5_GET(atomic_caps, cap, atomic_req_8B_endianness_mode))
		return;

	dev->attr.atomic_cap = IB_ATOMIC_HCA;
	if ((ops & MYNA_ATOMIC_OPS_MASKED) == MYNA_ATOMIC_OPS_MASKED)
		dev->attr.masked_atomic_cap = IB_ATOMIC_HCA;
	dev->caps.qp_atomic_mode = atomic_mode(ops, sizes);
	dev->caps.dct_atomic_mode = atomic_mode(ops, MLX5_GET(atomic_caps, cap, atomic_size_dc));
}

static void read_roce(struct myna_ib_dev *dev, const void *cap)
{
	u8 versions = MLX5_GET(roce_cap, cap, roce_version);
	struct myna_ib_caps *caps = &dev->caps;

	/* An address vector has 8 bits for the index. */
	caps->max_gids = min_t(u32, MLX5_GET(roce_cap, cap, roce_address_table_size), U8_MAX + 1);
	caps->min_udp_sport = MLX5_GET(roce_cap, cap, r_roce_min_src_udp_port);
	if (versions & MLX5_ROCE_VERSION_1_CAP)
		caps->port_flags |= RDMA_CORE_PORT_IBA_ROCE;
	if (versions & MLX5_ROCE_VERSION_2_CAP)
		caps->port_flags |= RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	if (MLX5_GET(roce_cap, cap, qp_ts_format) == MLX5_TIMESTAMP_FORMAT_CAP_REAL_TIME)
		caps->ts_format = MLX5_TIMESTAMP_FORMAT_DEFAULT;
}

static void read_device_memory(struct myna_ib_dev *dev, const void *cap)
{
	u32 pages = MLX5_GET(device_mem_cap, cap, memic_bar_size) >> PAGE_SHIFT;
	struct myna_ib_caps *caps = &dev->caps;

	if (!MLX5_GET(device_mem_cap, cap, memic))
		return;

	caps->memic_start = MLX5_GET64(device_mem_cap, cap, memic_bar_start_addr);
	caps->memic_pages = min_t(u32, pages, MYNA_MAX_MEMIC_PAGES);
	dev->attr.max_dm_size = min_t(u32, MLX5_GET(device_mem_cap, cap, max_memic_size),
				      caps->memic_pages << PAGE_SHIFT);
}

#define PAGED(field, flag) \
	(MLX5_GET(odp_per_transport_service_cap, transport, field) ? IB_ODP_SUPPORT_##flag : 0)

static u32 paged_verbs(const void *transport)
{
	return PAGED(send, SEND) | PAGED(receive, RECV) | PAGED(srq_receive, SRQ_RECV) |
	       PAGED(write, WRITE) | PAGED(read, READ) | PAGED(atomic, ATOMIC);
}

/* libmlx5 reads DC's capabilities itself. */
static void read_paging(struct myna_ib_dev *dev, const void *cap)
{
	struct ib_odp_caps *odp = &dev->attr.odp_caps;

	dev->attr.kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	odp->general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	odp->per_transport_caps.rc_odp_caps = paged_verbs(MLX5_ADDR_OF(myna_odp_cap, cap, rc));
	odp->per_transport_caps.uc_odp_caps = paged_verbs(MLX5_ADDR_OF(myna_odp_cap, cap, uc));
	odp->per_transport_caps.ud_odp_caps = paged_verbs(MLX5_ADDR_OF(myna_odp_cap, cap, ud));
	odp->per_transport_caps.xrc_odp_caps = paged_verbs(MLX5_ADDR_OF(myna_odp_cap, cap, xrc));
}

static int read_group(struct myna_ib_dev *dev, u16 group,
		      void (*read)(struct myna_ib_dev *dev, const void *cap))
{
	void *out = myna_cmd_query(dev, MLX5_CMD_OP_QUERY_HCA_CAP,
				   group << 1 | HCA_CAP_OPMOD_GET_CUR, 0,
				   MLX5_ST_SZ_BYTES(query_hca_cap_out));

	if (IS_ERR(out))
		return PTR_ERR(out);

	read(dev, MLX5_ADDR_OF(query_hca_cap_out, out, capability));
	kfree(out);
	return 0;
}

static int find_vendor_commands(struct myna_ib_dev *dev)
{
	void *out = myna_cmd_query(dev, MLX5_CMD_OP_QUERY_ADAPTER, 0, 0,
				   MLX5_ST_SZ_BYTES(query_adapter_out));

	if (IS_ERR(out))
		return PTR_ERR(out);

	dev->caps.vendor = str_has_prefix(MLX5_ADDR_OF(query_adapter_out, out,
						       query_adapter_struct.vsd),
					  MYNA_VENDOR_SIGNATURE);
	kfree(out);
	return 0;
}

static int find_null_key(struct myna_ib_dev *dev)
{
	u32 out[MLX5_ST_SZ_DW(query_special_contexts_out)] = {};
	u32 in[MLX5_ST_SZ_DW(query_special_contexts_in)] = {};
	int err;

	MLX5_SET(query_special_contexts_in, in, opcode, MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS);
	err = myna_cmd_exec(dev, in, sizeof(in), out, sizeof(out));
	dev->caps.null_lkey = MLX5_GET(query_special_contexts_out, out, dump_fill_mkey);
	return err;
}

/* What depends on the driver or the bus, and not on the firmware */
static void set_fixed_attr(struct myna_ib_dev *dev)
{
	struct myna_bus *bus = dev->bus;

	/* The interface ID includes dev_id, so ipvlans that share a MAC address differ. */
	addrconf_ifid_eui48((u8 *)&dev->ibdev.node_guid, bus->netdev);
	/* An ipvlan's dev_id is unique only on its parent, so mix in the parent's index. */
	if (bus->netdev->dev_id)
		((u8 *)&dev->ibdev.node_guid)[3] ^= dev_get_iflink(bus->netdev);
	dev->attr = (struct ib_device_attr){
		.fw_ver = bus->fw_ver,
		.sys_image_guid = dev->ibdev.node_guid,
		.hw_ver = bus->hw_rev,
		.vendor_id = bus->vendor_id,
		.vendor_part_id = bus->part_id,
		.device_cap_flags = IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN,
		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK(30, MLX5_ADAPTER_PAGE_SHIFT),
		.max_ah = INT_MAX,
		.max_pkeys = 1,
		.timestamp_mask = S64_MAX,
	};
}

/* Fill in @dev's attr and caps. */
int myna_caps_read(struct myna_ib_dev *dev)
{
	int err;

	set_fixed_attr(dev);
	err = find_vendor_commands(dev) ?:
	      read_group(dev, MLX5_CAP_GENERAL, read_general) ?:
	      read_group(dev, MLX5_CAP_ROCE, read_roce);
	if (!err && dev->caps.atomics)
		err = read_group(dev, MLX5_CAP_ATOMIC, read_atomic);
	if (!err && dev->caps.on_demand)
		err = read_group(dev, MLX5_CAP_ODP, read_paging);
	if (!err && dev->caps.device_memory)
		err = read_group(dev, MLX5_CAP_DEV_MEM, read_device_memory);
	if (!err && dev->caps.null_key)
		err = find_null_key(dev);
	if (err)
		return err;

	/* RAM is the device memory of an adapter that lives there. */
	if (!dev->bus->dma_dev && dev->caps.vendor)
		dev->attr.max_dm_size = MYNA_MAX_DM_SIZE;
	return dev->caps.port_flags ? 0 : -EPROTONOSUPPORT;
}
