// SPDX-License-Identifier: GPL-2.0
/* Fuzzes the Ethernet queues: WQEs, rings in use, frames from the cable, and unmapped memory. */
#include <stdlib.h>
#include "fuzz.h"

#define MAX_PAYLOAD	(2 * PAGE_SIZE)

void fuzz_prepare(struct guest *guest)
{
	guest_start(guest);
}

void fuzz_finish(struct guest *guest)
{
	expect_closed(guest);
}

static u32 take_headers(u8 *header, struct guest *from, struct guest *to, u32 payload)
{
	u32 len = build_headers(header, from, to, take8() % NUM_FRAME_KINDS, payload);

	take_patches(header, len);
	return len;
}

static void send_mangled(struct guest *guest, u8 how)
{
	u8 header[128], wqe[MYNA_MAX_WQE_SIZE] __aligned(8) = {};
	u32 payload = take16() % (how & 0x40 ? MAX_PAYLOAD : 1400);
	u32 len = take_headers(header, guest, &guests[how >> 7], payload);
	u32 size = build_wqe(wqe, guest, header, len, payload, how & 0x40 ? take16() % 1500 : 0);

	take_patches(wqe, size);
	post_send(guest, wqe, size);
}

/* In memory of its exact size, so that ASan sees a read beyond its end */
static void receive_mangled(struct guest *guest, u8 how)
{
	u8 whole[256 + MYNA_VLAN_SIZE] = {}, *frame;
	u32 payload = take8() % 128;
	u32 len = take_headers(whole, &guests[1], guest, payload) + payload;

	if (how & 0x80) {
		memmove(whole + ETH_HLEN + 2, whole + MYNA_ETH_TYPE, len - MYNA_ETH_TYPE);
		put_unaligned_be32((u32)ETH_P_8021Q << 16 | take8(), whole + MYNA_ETH_TYPE);
		len += MYNA_VLAN_SIZE;
	}
	if (how & 0x40)
		len = take8() % len;

	frame = memcpy(malloc(len), whole, len);
	card_switch_forward(&guests[1].fn->port, frame, len, 0);
	card_switch_settle();
	free(frame);
}

void fuzz_step(struct guest *guest)
{
	u8 how = take8();
	struct mlx5_cqe64 cqe;
	int page;

	switch (how % 12) {
	case 0 ... 2:
		send_mangled(guest, how);
		break;
	case 3 ... 5:
		receive_mangled(guest, how);
		break;
	case 6 ... 7:
		post_receive(guest, DMA(PAGE_RECEIVE) + (how & 0x80 ? take16() : 0),
			     how & 0x40 ? take16() : RECEIVE_SIZE);
		break;
	case 8:
		take_patches(page_of(guest, PAGE_SQ + take8() % 3), 256);
		break;
	case 9:
		page = take8() % PAGE_UNMAPPED;
		if (how & 0x80)
			guest_map(guest, page);
		else
			card_dma_remove(&guest->fn->dma, DMA(page), DMA(page + 1) - 1);
		break;
	default:
		rig_run();
		for (int n = 0; n < 8 && poll_cq(guest, &cqe); n++)
			;
	}
}
