/* SPDX-License-Identifier: GPL-2.0 */
/*
 * DEVX: how a command names memory through a umem.
 *
 * A user writes such commands, and the driver stamps each with the user's uid. The
 * firmware lets a uid name only its own objects. But the driver stamps the queues that
 * it creates for verbs too, with page lists, so it must keep users from sending those.
 */
#ifndef MYNA_DEVX_H
#define MYNA_DEVX_H

#include <myna/desc.h>

/* In the low bits of a umem's page addresses */
#define MYNA_UMEM_READ		BIT(0)
#define MYNA_UMEM_WRITE		BIT(1)

/* Fields that <linux/mlx5/mlx5_ifc.h> leaves reserved, in the commands of the same names */
struct mlx5_ifc_myna_create_qp_in_bits {
	u8 reserved_at_0[0x7e0];
	u8 dbr_umem_id[0x20];
	u8 wq_umem_offset[0x40];
	u8 wq_umem_id[0x20];
};

struct mlx5_ifc_myna_create_cq_in_bits {
	u8 reserved_at_0[0xa0];
	u8 dbr_umem_id[0x20];
	u8 reserved_at_c0[0x1c0];
	u8 cq_umem_offset[0x40];
	u8 cq_umem_id[0x20];
};

struct mlx5_ifc_myna_wq_bits {
	u8 reserved_at_0[0x140];
	u8 dbr_umem_id[0x20];
	u8 wq_umem_id[0x20];
	u8 wq_umem_offset[0x40];
};

struct mlx5_ifc_myna_mkey_umem_in_bits {
	u8 reserved_at_0[0x320];
	u8 mkey_umem_id[0x20];
	u8 mkey_umem_offset[0x40];
};

/* An indirect key lists other keys, and no memory. */
static inline bool myna_mkc_is_indirect(const void *mkc)
{
	u8 mode = MLX5_GET(mkc, mkc, access_mode_1_0);

	return !MLX5_GET(mkc, mkc, access_mode_4_2) &&
	       (mode == MLX5_MKC_ACCESS_MODE_KLMS || mode == MLX5_MKC_ACCESS_MODE_KSM);
}

/**
 * myna_devx_confine() - make a user's command safe to pass to the firmware
 * @in: the command, in the kernel's memory
 * @inlen: its length, at least that of a myna_obj_in
 * @uid: the user's
 *
 * Each field that could hold a DMA address is marked as an offset into a umem.
 *
 * Return: false if the command is too short to hold the marks.
 */
static inline bool myna_devx_confine(void *in, u32 inlen, u16 uid)
{
	MLX5_SET(myna_obj_in, in, uid, uid);
	/* Some firmware reads here another function's number. */
	MLX5_SET(myna_obj_in, in, reserved_at_20, 0);

	switch (MLX5_GET(myna_obj_in, in, opcode)) {
	case MLX5_CMD_OP_CREATE_QP:
		if (inlen < MLX5_ST_SZ_BYTES(create_qp_in))
			return false;
		MLX5_SET(create_qp_in, in, wq_umem_valid, 1);
		MLX5_SET(create_qp_in, in, qpc.dbr_umem_valid, 1);
		return true;
	case MLX5_CMD_OP_CREATE_CQ:
	case MLX5_CMD_OP_MODIFY_CQ:
		/* The two commands have these fields in the same places. */
		if (inlen < MLX5_ST_SZ_BYTES(create_cq_in))
			return false;
		MLX5_SET(create_cq_in, in, cq_umem_valid, 1);
		MLX5_SET(create_cq_in, in, cq_context.dbr_umem_valid, 1);
		return true;
	case MLX5_CMD_OP_CREATE_RMP:
		if (inlen < MLX5_ST_SZ_BYTES(create_rmp_in))
			return false;
		MLX5_SET(create_rmp_in, in, ctx.wq.wq_umem_valid, 1);
		MLX5_SET(create_rmp_in, in, ctx.wq.dbr_umem_valid, 1);
		return true;
	case MLX5_CMD_OP_CREATE_MKEY:
		if (inlen < MLX5_ST_SZ_BYTES(create_mkey_in))
			return false;
		MLX5_SET(create_mkey_in, in, mkey_umem_valid,
			 !myna_mkc_is_indirect(MLX5_ADDR_OF(create_mkey_in, in,
							    memory_key_mkey_entry)));
		return true;
	default:
		return true;
	}
}

#endif
