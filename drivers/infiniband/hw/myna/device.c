// SPDX-License-Identifier: GPL-2.0
/* The adapter as a whole: bringing it up and learning its limits. */
#include <net/addrconf.h>
#include "verbs.h"

#define DRAIN_TIMEOUT		HZ
#define FIRMWARE_VERSION	0x100000000ULL	/* 1.0.0 */

#define CAP(field)		MLX5_GET(cmd_hca_cap, cap, field)
#define FIELD_LIMIT(type, field) (BIT(__mlx5_bit_sz(type, field)) - 1)

static void read_general_caps(struct myna_ib_dev *dev, const void *cap)
{
	struct myna_ib_limits *limits = &dev->limits;
	struct ib_device_attr *attr = &dev->attr;

	limits->max_eqs = BIT(CAP(log_max_eq));
	limits->max_msg = BIT(CAP(log_max_msg));
	limits->max_rd_atomic = BIT(CAP(log_max_ra_req_qp));
	limits->max_send_wqe = CAP(max_wqe_sz_sq);
	limits->max_recv_wqe = CAP(max_wqe_sz_rq);

	attr->max_qp = BIT(CAP(log_max_qp));
	attr->max_qp_wr = BIT(CAP(log_max_qp_sz));
	attr->max_cq = BIT(CAP(log_max_cq));
	attr->max_cqe = BIT(CAP(log_max_cq_sz)) - 1;
	attr->max_srq = BIT(CAP(log_max_srq));
	attr->max_srq_wr = BIT(CAP(log_max_srq_sz)) - 1;
	attr->max_srq_sge = limits->max_recv_wqe / sizeof(struct mlx5_wqe_data_seg) - 1;
	attr->max_pd = BIT(CAP(log_max_pd));
	attr->max_mr = BIT(CAP(log_max_mkey));
	attr->max_mw = attr->max_mr;
	attr->max_fast_reg_page_list_len = BIT(CAP(log_max_klm_list_size));
	attr->max_qp_rd_atom = BIT(CAP(log_max_ra_res_qp));
	/* rdma_cm asks a peer for this much by default, so one of our own must be able to agree. */
	attr->max_qp_init_rd_atom = min_t(int, limits->max_rd_atomic, attr->max_qp_rd_atom);
	attr->max_res_rd_atom = attr->max_qp_rd_atom * attr->max_qp;
	attr->max_mcast_grp = BIT(CAP(log_max_mcg));
	attr->max_mcast_qp_attach = CAP(max_qp_mcg);
	attr->max_total_mcast_qp_attach = attr->max_mcast_grp * attr->max_mcast_qp_attach;
	attr->local_ca_ack_delay = CAP(local_ca_ack_delay);
	attr->hca_core_clock = CAP(device_frequency_khz);

	if (CAP(xrc))
		attr->device_cap_flags |= IB_DEVICE_XRC;
	if (CAP(cq_moderation)) {
		attr->cq_caps.max_cq_moderation_count = FIELD_LIMIT(cqc, cq_max_count);
		attr->cq_caps.max_cq_moderation_period = FIELD_LIMIT(cqc, cq_period);
	}
}

static void read_atomic_caps(struct myna_ib_dev *dev, const void *cap)
{
	u32 ops = MLX5_GET(atomic_caps, cap, atomic_operations);

	if (!(MLX5_GET(atomic_caps, cap, atomic_size_qp) & MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES))
		return;
	if ((ops & MYNA_ATOMIC_OPS_PLAIN) == MYNA_ATOMIC_OPS_PLAIN)
		dev->attr.atomic_cap = IB_ATOMIC_HCA;
	if ((ops & MYNA_ATOMIC_OPS_MASKED) == MYNA_ATOMIC_OPS_MASKED)
		dev->attr.masked_atomic_cap = IB_ATOMIC_HCA;
}

static void read_roce_caps(struct myna_ib_dev *dev, const void *cap)
{
	dev->limits.max_gids = MLX5_GET(roce_cap, cap, roce_address_table_size);
}

static int read_caps(struct myna_ib_dev *dev, u16 group,
		     void (*read)(struct myna_ib_dev *dev, const void *cap))
{
	u32 outlen = MLX5_ST_SZ_BYTES(query_hca_cap_out);
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};
	void *out;
	int err;

	out = kzalloc(outlen, GFP_KERNEL);
	if (!out)
		return -ENOMEM;

	myna_cmd_header(in, MLX5_CMD_OP_QUERY_HCA_CAP, group << 1 | HCA_CAP_OPMOD_GET_CUR, 0);
	err = myna_cmd_exec(dev, in, sizeof(in), out, outlen);
	if (!err)
		read(dev, MLX5_ADDR_OF(query_hca_cap_out, out, capability));
	kfree(out);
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
		.fw_ver = FIRMWARE_VERSION,
		.sys_image_guid = dev->ibdev.node_guid,
		.vendor_id = bus->vendor_id,
		.vendor_part_id = bus->part_id,
		.device_cap_flags = IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK(30, MLX5_ADAPTER_PAGE_SHIFT),
		.max_send_sge = MYNA_MAX_SGE,
		.max_recv_sge = MYNA_MAX_SGE,
		.max_sge_rd = MYNA_MAX_SGE,
		.max_ah = INT_MAX,
		.max_pkeys = 1,
		.max_dm_size = MYNA_MAX_DM_SIZE,
		.timestamp_mask = S64_MAX,
	};
}

int myna_query_device(struct ib_device *ibdev, struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_query_device_resp resp = {};

	*attr = to_myna_dev(ibdev)->attr;
	if (!udata || !udata->outlen)
		return 0;

	/* Each of its fields tells of an offload that myna lacks. */
	resp.response_length = min(udata->outlen, sizeof(resp));
	return myna_udata_read(udata, NULL, 0, 0) ?: myna_udata_write(udata, &resp, sizeof(resp));
}

/* Make a zeroed @dev ready for verbs. */
int myna_dev_start(struct myna_ib_dev *dev, struct myna_bus *bus)
{
	int err;

	err = myna_cmdq_init(&dev->cmdq);
	if (err)
		return err;

	dev->bus = bus;
	dev->drain_timeout = DRAIN_TIMEOUT;
	mutex_init(&dev->reset_mutex);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);
	ida_init(&dev->qpns);
	set_fixed_attr(dev);

	bus->ops->start(bus, myna_dma_addr(dev->cmdq.ring), myna_interrupt, dev);
	err = read_caps(dev, MLX5_CAP_GENERAL, read_general_caps) ?:
	      read_caps(dev, MLX5_CAP_ATOMIC, read_atomic_caps) ?:
	      read_caps(dev, MLX5_CAP_ROCE, read_roce_caps) ?:
	      myna_eqs_create(dev) ?:
	      myna_clock_init(dev);
	if (err)
		myna_dev_stop(dev);
	return err;
}

/* No verbs object is left. The reset destroys the driver's own: the EQs and the clock. */
void myna_dev_stop(struct myna_ib_dev *dev)
{
	dev->bus->ops->reset(dev->bus);
	myna_eqs_free(dev);
	if (dev->clock_info)
		put_page(dev->clock_info);
	ida_destroy(&dev->qpns);
	mutex_destroy(&dev->reset_mutex);
	myna_cmdq_cleanup(&dev->cmdq);
}
