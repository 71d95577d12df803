// SPDX-License-Identifier: GPL-2.0
/* The rig's functions and their guests' memory, and commands through the real queue. */
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "rig.h"

#define UNTOUCHED	0x5a
#define MAILBOX_STRIDE	1024
#define TOKEN		0x42

struct guest guests[2];

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	abort();
}

static void make_guest(struct guest *guest, u8 index)
{
	guest->fn = card_function_new("rig", index, (u8[]){ 2, 0, 0, 0, 0, index + 1 });
	guest->memfd = memfd_create("guest", 0);
	expect(guest->fn && !ftruncate(guest->memfd, NUM_PAGES * PAGE_SIZE));
	guest->memory = mmap(NULL, NUM_PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			     guest->memfd, 0);
	expect(guest->memory != MAP_FAILED);
}

void rig_begin(void)
{
	if (!guests[0].fn) {
		card_options.memory_limit = 16 << 20;
		card_options.device_memory = true;
		expect(!card_loop_init());
		make_guest(&guests[0], 0);
		make_guest(&guests[1], 1);
	}
	for (struct guest *guest = guests; guest < guests + ARRAY_SIZE(guests); guest++) {
		memset(guest->memory, 0, PAGE_READ_ONLY * PAGE_SIZE);
		memset(page_of(guest, PAGE_READ_ONLY), UNTOUCHED, 2 * PAGE_SIZE);
		guest->sq_producer = 0;
		guest->rq_producer = 0;
		guest->cq_consumer = 0;
		guest->num_setup = 0;
	}
}

void rig_end(void)
{
	for (struct guest *guest = guests; guest < guests + ARRAY_SIZE(guests); guest++) {
		card_disconnect(guest->fn);
		expect(!guest->fn->account.bytes && list_empty(&guest->fn->dma.files));
	}
	rig_run();
	expect(!card_warned);
}

/* Enough turns for every queue of the rig to empty */
void rig_run(void)
{
	for (int turn = 0; turn < 8; turn++) {
		card_loop_turn(false);
		if (!card_tasks_run())
			break;
	}
}

/* Page by page, as behind an IOMMU */
void guest_map(struct guest *guest, int page)
{
	card_dma_add(&guest->fn->dma, DMA(page), PAGE_SIZE, guest->memfd, page * PAGE_SIZE, true,
		     page != PAGE_READ_ONLY);
}

void guest_write32(struct guest *guest, u64 offset, u32 value)
{
	__be32 word = cpu_to_be32(value);

	card_registers_write(guest->fn, offset, (u8 *)&word, sizeof(word));
}

static void write_chain(struct guest *guest, int page, const u8 *bytes, u32 len)
{
	for (u32 n = 0, at = 16; at < len; n++, at += MLX5_CMD_DATA_BLOCK_SIZE) {
		struct mlx5_cmd_prot_block *block = page_of(guest, page) + n * MAILBOX_STRIDE;

		if (bytes)
			memcpy(block->data, bytes + at, min_t(u32, len - at, sizeof(block->data)));
		block->next = cpu_to_be64(DMA(page) + (n + 1) * MAILBOX_STRIDE);
		block->block_num = cpu_to_be32(n);
		block->token = TOKEN;
	}
}

void command_write(struct guest *guest, const struct command *command, u32 outlen)
{
	struct mlx5_cmd_layout *slot = page_of(guest, PAGE_COMMANDS);

	*slot = (struct mlx5_cmd_layout){
		.type = MLX5_PCI_CMD_XPORT, .token = TOKEN, .status_own = 1,
		.inlen = cpu_to_be32(command->len), .in_ptr = cpu_to_be64(DMA(PAGE_INBOX)),
		.outlen = cpu_to_be32(outlen), .out_ptr = cpu_to_be64(DMA(PAGE_OUTBOX)),
	};
	memcpy(slot->in, command->bytes, sizeof(slot->in));
	write_chain(guest, PAGE_INBOX, command->bytes, command->len);
	write_chain(guest, PAGE_OUTBOX, NULL, outlen);
}

void command_ring(struct guest *guest)
{
	guest_write32(guest, offsetof(struct mlx5_init_seg, cmd_dbell), 1);
}

/* Returns the firmware's status, or U8_MAX if the command was not delivered. */
u8 command_run(struct guest *guest, const struct command *command)
{
	const struct mlx5_cmd_layout *slot = page_of(guest, PAGE_COMMANDS);

	command_write(guest, command, MAX_COMMAND);
	command_ring(guest);
	return slot->status_own ? U8_MAX : MLX5_GET(myna_obj_out, slot->out, status);
}

/* The pages that the function may not write must be as they were. */
void expect_closed(const struct guest *guest)
{
	const u8 *closed = page_of(guest, PAGE_READ_ONLY);

	expect(closed[0] == UNTOUCHED && !memcmp(closed, closed + 1, 2 * PAGE_SIZE - 1));
}
