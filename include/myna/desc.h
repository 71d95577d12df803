/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Descriptors: ConnectX's WQEs, CQEs, EQEs and doorbell records, with names
 * for the fields that the kernel's headers leave as plain numbers.
 */
#ifndef MYNA_DESC_H
#define MYNA_DESC_H

#include <linux/bitfield.h>
#include <linux/mlx5/cq.h>
#include <linux/mlx5/device.h>
#include <linux/mlx5/qp.h>
#include <myna/ifc.h>

/* QP, CQ, SRQ and key numbers, PSNs and CQ indices all have 24 bits. */
#define MYNA_24BIT		GENMASK(23, 0)

#define MYNA_WQE_OPCODE		GENMASK(7, 0)	/* in opmod_idx_opcode */
#define MYNA_WQE_INDEX		GENMASK(23, 8)
#define MYNA_WQE_OPMOD		GENMASK(31, 24)
#define MYNA_WQE_DS		GENMASK(7, 0)	/* in qpn_ds */
#define MYNA_WQE_QPN		GENMASK(31, 8)
#define MYNA_WQE_FENCE		GENMASK(7, 5)	/* in fm_ce_se */
#define MYNA_OPMOD_4_BYTES	0x08		/* of a masked atomic */
#define MYNA_OPMOD_8_BYTES	0x09

#define MYNA_MAX_WQE_SIZE	(MLX5_SEND_WQE_MAX_WQEBBS * MLX5_SEND_WQE_BB)
#define MYNA_LKEY_END		0x100		/* ends a scatter list */

/* The operands of a masked fetch-and-add; a set bit in @boundary ends a field. */
struct myna_masked_add_seg {
	__be64 add;
	__be64 boundary;
};

/* The operands of a masked atomic of 4 bytes. An add has its boundaries in @compare. */
struct myna_narrow_atomic_seg {
	__be32 swap_add;
	__be32 compare;
	__be32 swap_mask;
	__be32 compare_mask;
};

#define MYNA_OPCODE_MMO		0x2f
#define MYNA_OPMOD_MEMCPY	0x01

/* The WQE of mlx5dv_wr_memcpy(), which has no address vector even on a DCI */
struct myna_memcpy_wqe {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct mlx5_wqe_data_seg scratch;	/* for a ConnectX's own use */
	struct mlx5_wqe_data_seg src;
	struct mlx5_wqe_data_seg dst;
};

/* In place of the first KLM: the entries that follow are to be gone through many times. */
struct myna_repeat_block {
	__be32 byte_count;
	__be32 op;		/* MYNA_REPEAT_OP, where a KLM has its key */
	__be32 repeat_count;
	__be16 reserved;
	__be16 num_entries;
	struct {
		__be16 stride;	/* from one repetition's address to the next one's */
		__be16 byte_count;
		__be32 key;
		__be64 va;
	} entries[];
};

#define MYNA_REPEAT_OP		0x400

/* The start of a UMR WQE. One that changes no translation ends before @list. */
struct myna_umr_wqe {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct mlx5_wqe_umr_ctrl_seg umr;
	struct mlx5_mkey_seg mkey;
	struct mlx5_wqe_data_seg list;	/* points to the translations, unless they are inline */
};

/* In mlx5_wqe_umr_ctrl_seg.flags: fail unless the key is bound to the posting QP */
#define MYNA_UMR_CHECK_QPN	BIT(3)

/* The qpn of a memory key that any QP may use */
#define MYNA_ANY_QPN		MYNA_24BIT

#define MYNA_PERM_REMOTE	(MLX5_PERM_REMOTE_READ | MLX5_PERM_REMOTE_WRITE | MLX5_PERM_ATOMIC)

#define MYNA_AV_FLOW_LABEL	GENMASK(19, 0)	/* in grh_gid_fl */
#define MYNA_AV_GID_INDEX	GENMASK(27, 20)

#define MYNA_CQE_OPCODE		GENMASK(7, 4)	/* in op_own */
#define MYNA_CQE_SOLICITED	BIT(1)
#define MYNA_CQE_WQE_OPCODE	GENMASK(31, 24)	/* in sop_drop_qpn */
#define MYNA_CQE_L3_TYPE	GENMASK(25, 24)	/* in flags_rqpn */
#define MYNA_CQE_GRH		BIT(28)
#define MYNA_CQE_VLAN		BIT(0)		/* in l4_l3_hdr_type */

/* The registers of a UAR page */
#define MYNA_UAR_CQ		0x20
#define MYNA_UAR_EQ_ARM		0x40		/* sets the consumer index, and arms */
#define MYNA_UAR_EQ_UPDATE	0x48		/* only sets the consumer index */
#define MYNA_UAR_SEND		0x800
#define MYNA_UAR_SEND_ALT	0x900

#define MYNA_EQ_DB_EQN		GENMASK(31, 24)	/* above the consumer index */

/* A CQ's doorbell record */
enum {
	MYNA_CQ_DBR_CONSUMER,
	MYNA_CQ_DBR_ARM,
};

/*
 * What an adapter that polls a UAR page leaves in the arm record when it takes an arm.
 * No arm has this value, whereas the first arm of a CQ is all zeroes.
 */
#define MYNA_CQ_UNARMED		0xffffffff

/* In mlx5_eqe.owner; flips on each pass over the ring, as in a CQE */
#define MYNA_EQE_OWNER		BIT(0)

/* The top bit of a Q_Key in a work request asks for the QP's own. */
#define MYNA_QKEY_FROM_QP	BIT(31)

#define MYNA_QP1		1

#endif
