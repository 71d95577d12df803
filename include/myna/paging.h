/* SPDX-License-Identifier: GPL-2.0 */
/*
 * On-demand paging: what the driver and the adapter share.
 *
 * An on-demand key has no page list. The driver keeps its pages in a hash table, which the
 * adapter reads at each access, so the table's size follows the pages in use however they
 * are scattered. The adapter reports a missing page by an event, and the QP waits for
 * PAGE_FAULT_RESUME. To take a page away, the driver clears the entry's rights and then
 * calls the bus's fence.
 */
#ifndef MYNA_PAGING_H
#define MYNA_PAGING_H

#include <myna/desc.h>

/**
 * struct myna_pte - an entry of a page table
 * @tag: one more than the page's index in the key, or 0 in a slot that was never used.
 *	The adapter takes no lock, so a slot keeps its tag for as long as the table lasts.
 * @page: the page's DMA address, and MYNA_PTE_* rights
 */
struct myna_pte {
	__be64 tag;
	__be64 page;
};

#define MYNA_PTE_READ		BIT(0)
#define MYNA_PTE_WRITE		BIT(1)
#define MYNA_PTE_RIGHTS		(MYNA_PTE_READ | MYNA_PTE_WRITE)

#define MYNA_PTE_MAX_PROBES	256
#define MYNA_LOG_MAX_PTES	30

/* Neighbouring pages get neighbouring slots, which share cache lines. */
#define MYNA_PTE_GROUP		8

/* Where the page with @index may be. A search ends at a slot that was never used. */
static inline u32 myna_pte_slot(u64 index, u32 probe, u8 log_slots)
{
	u32 home = index / MYNA_PTE_GROUP * 0x9e3779b97f4a7c15ULL >> (64 - log_slots);

	return (home + index % MYNA_PTE_GROUP + probe * (MYNA_PTE_GROUP + 1)) &
	       (BIT(log_slots) - 1);
}

/* A page fault's type, as a ConnectX has it */
#define MYNA_FAULT_REQUESTER	BIT(0)
#define MYNA_FAULT_WRITE	BIT(1)

/* In the EQE's page_fault.rdma.pftype_token, above the number of the QP or DCT */
#define MYNA_FAULT_TYPE		GENMASK(26, 24)

/* Kernels differ in how they name these fields of PAGE_FAULT_RESUME. */
struct mlx5_ifc_myna_resume_in_bits {
	u8 reserved_at_0[0x40];
	u8 error[0x1];			/* the first page cannot be had */
	u8 reserved_at_41[0x4];
	u8 page_fault_type[0x3];
	u8 wq_number[0x18];
	u8 reserved_at_60[0x20];
};

/* And these, of the MLX5_CAP_ODP group */
struct mlx5_ifc_myna_odp_cap_bits {
	u8 reserved_at_0[0x80];
	struct mlx5_ifc_odp_per_transport_service_cap_bits rc;
	struct mlx5_ifc_odp_per_transport_service_cap_bits uc;
	struct mlx5_ifc_odp_per_transport_service_cap_bits ud;
	struct mlx5_ifc_odp_per_transport_service_cap_bits xrc;
	struct mlx5_ifc_odp_per_transport_service_cap_bits dc;
};

/*
 * Give the on-demand key at index hdr.id another table. The list of the table's pages
 * follows, which have the key's page size. After the reply, the last table is not read again.
 */
struct mlx5_ifc_myna_set_page_table_in_bits {
	struct mlx5_ifc_myna_obj_in_bits hdr;
	u8 reserved_at_80[0x18];
	u8 log_slots[0x8];
	u8 reserved_at_a0[0x60];
};

#endif
