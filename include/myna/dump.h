/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Saved dumps: what "rdma resource show -r" gets for a QP, CQ, MR or SRQ.
 *
 * The driver builds a dump from the adapter's queries; no command carries one. Each
 * starts with a ConnectX context that holds no address and no DC key. Users keep
 * dumps, so give a new field reserved bits or append it, and move none.
 */
#ifndef MYNA_DUMP_H
#define MYNA_DUMP_H

#include <myna/ifc.h>

#define MYNA_DUMP_VERSION	1

/* A QP or DCT. @st tells which member of @hw holds. */
struct mlx5_ifc_myna_qpc_bits {
	union {
		struct mlx5_ifc_qpc_bits qpc;
		struct mlx5_ifc_dctc_bits dctc;
	} hw;

	u8 version[0x8];
	u8 qpn[0x18];

	u8 st[0x8];
	u8 max_rd_atomic[0x8];
	u8 max_dest_rd_atomic[0x8];
	u8 rd_atomic_in_flight[0x8];

	u8 last_syndrome[0x8];		/* MLX5_CQE_SYNDROME_* */
	u8 last_cause[0x8];		/* enum myna_cause */
	u8 wait[0x8];			/* enum myna_wait */
	u8 local_copy[0x1];
	u8 drained_event[0x1];
	u8 reserved_at_5a[0x6];

	u8 sq_completed[0x10];		/* in WQEBBs, as hw_sq_wqebb_counter */
	u8 congestion_window[0x10];	/* packets */

	u8 vlan_valid[0x1];
	u8 reserved_at_81[0x3];
	u8 vlan_id[0xc];
	u8 early_packets[0x10];

	u8 round_trip_us[0x20];
	u8 dc_sessions[0x20];
	u8 rnr_naks_sent[0x20];
	u8 rnr_naks_received[0x20];
	u8 retransmitted_packets[0x20];
};

/* A memory key */
struct mlx5_ifc_myna_mkc_bits {
	struct mlx5_ifc_mkc_bits mkc;

	u8 version[0x8];
	u8 index[0x18];

	u8 bind_enable[0x1];
	u8 first_byte_offset[0x1f];	/* into the first page */
};

/* A CQ */
struct mlx5_ifc_myna_cqc_bits {
	struct mlx5_ifc_cqc_bits cqc;

	u8 version[0x8];
	u8 cqn[0x18];
	u8 reserved_at_20[0x20];
};

/* An SRQ. The xrcd of a plain one is 0. */
struct mlx5_ifc_myna_srqc_bits {
	struct mlx5_ifc_srqc_bits srqc;

	u8 version[0x8];
	u8 srqn[0x18];

	u8 reserved_at_20[0x8];
	u8 user_index[0x18];

	u8 producer_counter[0x10];
	u8 consumer_counter[0x10];

	u8 reserved_at_60[0x10];
	u8 next_wqe_index[0x10];
};

#endif
