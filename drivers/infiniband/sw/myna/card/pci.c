// SPDX-License-Identifier: GPL-2.0
/* A function's configuration space, and its MSI-X vectors. */
#include <linux/pci_regs.h>
#include <unistd.h>
#include "card.h"

#define VENDOR_MELLANOX		0x15b3
/* A ConnectX-5's virtual function. For a physical one, mlx5 would create 6,000 spare keys. */
#define DEVICE_ID		0x1018
#define CLASS_ETHERNET		0x0200

#define EXPRESS			0x60	/* where each capability lies */
#define MSIX			0x9c
#define MSIX_PBA_OFFSET		PAGE_SIZE

/* A byte by which a guest makes its own function fail, to test a driver's recovery */
#define FAULT			0xf0

enum { FAULT_FATAL = 1, FAULT_MUTE = 2 };

u64 card_bar_size(unsigned int bar)
{
	switch (bar) {
	case CARD_UAR_BAR:
		return (MYNA_MAX_UARS + 1) * PAGE_SIZE;
	case CARD_MSIX_BAR:
		return MSIX_PBA_OFFSET + PAGE_SIZE;
	default:
		return 0;
	}
}

static void define(struct card_function *fn, u32 offset, u32 size, u64 value, u64 writable)
{
	for (u32 i = 0; i < size; i++) {
		fn->config[offset + i] = value >> 8 * i;
		fn->writable[offset + i] = writable >> 8 * i;
	}
}

static void define_bar(struct card_function *fn, unsigned int bar)
{
	define(fn, PCI_BASE_ADDRESS_0 + 4 * bar, 8,
	       PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, -card_bar_size(bar));
}

void card_config_reset(struct card_function *fn)
{
	u32 link = PCI_EXP_LNKSTA_CLS_8_0GB | 16 << PCI_EXP_LNKSTA_NLW_SHIFT;

	define(fn, PCI_VENDOR_ID, 2, VENDOR_MELLANOX, 0);
	define(fn, PCI_DEVICE_ID, 2, DEVICE_ID, 0);
	define(fn, PCI_COMMAND, 2, 0,
	       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
	       PCI_COMMAND_INTX_DISABLE);
	define(fn, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
	define(fn, PCI_CLASS_DEVICE, 2, CLASS_ETHERNET, 0);
	define(fn, PCI_CACHE_LINE_SIZE, 1, 0, U8_MAX);
	define_bar(fn, CARD_UAR_BAR);
	define_bar(fn, CARD_MSIX_BAR);
	define(fn, PCI_SUBSYSTEM_VENDOR_ID, 2, VENDOR_MELLANOX, 0);
	define(fn, PCI_CAPABILITY_LIST, 1, EXPRESS, 0);
	define(fn, PCI_INTERRUPT_LINE, 1, 0, U8_MAX);

	define(fn, EXPRESS, 2, PCI_CAP_ID_EXP | MSIX << 8, 0);
	define(fn, EXPRESS + PCI_EXP_FLAGS, 2, 2 | PCI_EXP_TYPE_ENDPOINT << 4, 0);
	define(fn, EXPRESS + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_RBER | PCI_EXP_DEVCAP_FLR, 0);
	define(fn, EXPRESS + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_READRQ_512B, U16_MAX);
	define(fn, EXPRESS + PCI_EXP_LNKCAP, 4, link, 0);
	define(fn, EXPRESS + PCI_EXP_LNKSTA, 2, link, 0);

	define(fn, MSIX, 2, PCI_CAP_ID_MSIX, 0);
	define(fn, MSIX + PCI_MSIX_FLAGS, 2, CARD_VECTORS - 1,
	       PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	define(fn, MSIX + PCI_MSIX_TABLE, 4, CARD_MSIX_BAR, 0);
	define(fn, MSIX + PCI_MSIX_PBA, 4, MSIX_PBA_OFFSET | CARD_MSIX_BAR, 0);

	fn->bus_master = false;
}

void card_config_write(struct card_function *fn, u32 offset, const u8 *data, u32 len)
{
	for (u32 i = offset; i < offset + len; i++)
		fn->config[i] ^= (fn->config[i] ^ data[i - offset]) & fn->writable[i];

	fn->bus_master = fn->config[PCI_COMMAND] & PCI_COMMAND_MASTER;
	if (offset == FAULT && len == 1 && *data == FAULT_FATAL)
		myna_engine_fail(&fn->hca.eng);
	if (offset == FAULT && len == 1 && *data == FAULT_MUTE)
		fn->mute = true;
	if (fn->config[EXPRESS + PCI_EXP_DEVCTL + 1] & (PCI_EXP_DEVCTL_BCR_FLR >> 8))
		card_function_reset(fn);
	card_commands_run(fn, 0);
}

/* The function takes over @fd, an eventfd, or -1 for none. */
void card_vector_set(struct card_function *fn, unsigned int vector, int fd)
{
	if (fn->vectors[vector] >= 0)
		close(fn->vectors[vector]);
	fn->vectors[vector] = fd;
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int vector)
{
	if (vector < CARD_VECTORS)
		card_function_of(eng)->pending |= BIT_ULL(vector);
}

/* QEMU sends a vector's eventfd when the guest first unmasks it. An interrupt waits for that. */
void card_interrupts_send(struct card_function *fn)
{
	static const u64 one = 1;

	for (u64 rest = fn->pending; rest; rest &= rest - 1) {
		unsigned int vector = __ffs(rest);

		if (fn->vectors[vector] < 0)
			continue;
		fn->pending &= ~BIT_ULL(vector);
		/* A full counter means that the interrupt is raised already. */
		if (write(fn->vectors[vector], &one, sizeof(one)) < 0 && errno != EAGAIN)
			card_vector_set(fn, vector, -1);
	}
}
