// SPDX-License-Identifier: GPL-2.0
/*
 * The command queue. A slot holds the first 16 bytes of a command and of its reply,
 * and a chain of mailboxes holds the rest of each. The firmware sees flat copies.
 */
#include <stdlib.h>
#include "card.h"

#define INLINE_SIZE	sizeof_field(struct mlx5_cmd_layout, in)
#define MIN_LENGTH	8
#define MAX_REPLY	(1 << 20)
#define MAX_REQUEST	(32 << 20)	/* the page list of 16 GiB, in 4 KiB pages */
#define MAILBOX_ALIGN	1024
#define OWNED_BY_DEVICE	BIT(0)
#define DELIVERY_STATUS	GENMASK(7, 1)

/* Why a command did not reach the firmware, or its reply the driver */
enum delivery {
	DELIVERED = 0x0,
	BAD_TOKEN = 0x2,
	BAD_BLOCK_NUMBER = 0x3,
	BAD_OUTPUT_POINTER = 0x4,
	BAD_INPUT_POINTER = 0x5,
	INTERNAL_ERROR = 0x6,
	BAD_INPUT_LENGTH = 0x7,
	BAD_OUTPUT_LENGTH = 0x8,
	BAD_TYPE = 0x10,
};

enum pass { GATHER, CHECK, SCATTER };

/* Follow the chain at @addr that holds a message of @len bytes, which is flat at @flat. */
static enum delivery walk(struct card_function *fn, u64 addr, u8 token, u8 *flat, u32 len,
			  enum pass pass)
{
	enum delivery unreachable = pass == GATHER ? BAD_INPUT_POINTER : BAD_OUTPUT_POINTER;
	struct mlx5_cmd_prot_block block;
	u32 number = 0;

	for (u32 at = INLINE_SIZE; at < len; at += sizeof(block.data)) {
		u32 piece = min_t(u32, len - at, sizeof(block.data));

		if (!IS_ALIGNED(addr, MAILBOX_ALIGN) ||
		    !card_dma_read(fn, addr, &block, sizeof(block)))
			return unreachable;
		if (block.token != token)
			return BAD_TOKEN;
		if (be32_to_cpu(block.block_num) != number++)
			return BAD_BLOCK_NUMBER;

		if (pass == GATHER)
			memcpy(flat + at, block.data, piece);
		else if (pass == CHECK ? !myna_dma_map(&fn->hca.eng, addr, &piece, true) :
					 !card_dma_write(fn, addr, flat + at, piece))
			return unreachable;
		addr = be64_to_cpu(block.next);
	}
	return DELIVERED;
}

static enum delivery exchange(struct card_function *fn, struct mlx5_cmd_layout *slot, u8 *in,
			      u32 inlen, u8 *out, u32 outlen)
{
	u64 out_ptr = be64_to_cpu(slot->out_ptr);
	enum delivery status;

	memcpy(in, slot->in, min_t(u32, inlen, INLINE_SIZE));
	/* The reply's chain is checked first, so that nothing is created that nobody learns of. */
	status = walk(fn, be64_to_cpu(slot->in_ptr), slot->token, in, inlen, GATHER) ?:
		 walk(fn, out_ptr, slot->token, out, outlen, CHECK);
	if (status)
		return status;

	card_account = &fn->account;
	/* Some replies are defined as shorter than the slot's room, which the firmware fills. */
	myna_hca_exec(&fn->hca, in, inlen, out, max_t(u32, outlen, INLINE_SIZE));
	card_account = NULL;
	card_record_command(fn, in, inlen, out, outlen);

	memcpy(slot->out, out, min_t(u32, outlen, INLINE_SIZE));
	return walk(fn, out_ptr, slot->token, out, outlen, SCATTER);
}

static enum delivery deliver(struct card_function *fn, struct mlx5_cmd_layout *slot)
{
	u32 inlen = be32_to_cpu(slot->inlen), outlen = be32_to_cpu(slot->outlen);
	enum delivery status;
	u8 *in, *out;

	if (slot->type != MLX5_PCI_CMD_XPORT)
		return BAD_TYPE;
	if (inlen < MIN_LENGTH || inlen > MAX_REQUEST)
		return BAD_INPUT_LENGTH;
	if (outlen < MIN_LENGTH || outlen > MAX_REPLY)
		return BAD_OUTPUT_LENGTH;

	in = malloc(inlen);
	out = calloc(1, max_t(u32, outlen, INLINE_SIZE));
	status = in && out ? exchange(fn, slot, in, inlen, out, outlen) : INTERNAL_ERROR;
	free(in);
	free(out);
	return status;
}

static void run_slot(struct card_function *fn, unsigned int index)
{
	/* The command that creates the EQ for command events is itself still polled for. */
	bool polled = !fn->hca.eng.command_eq;
	struct mlx5_cmd_layout slot, *shared;
	u32 len = sizeof(slot);
	enum delivery status;
	u64 addr;

	/* A slot never crosses a page, and so never the end of a map. */
	addr = fn->command_queue + index * sizeof(slot);
	shared = myna_dma_map(&fn->hca.eng, addr, &len, true);
	if (!shared || !card_dma_read(fn, addr, &slot, sizeof(slot))) {
		if (!fn->warned)
			card_log("%s: the command queue is out of reach; guest RAM must be %s",
				 fn->name, "a memory-backend-memfd with share=on");
		fn->warned = true;
		return;
	}
	if (!(slot.status_own & OWNED_BY_DEVICE))
		return;

	status = deliver(fn, &slot);
	memcpy(shared->out, slot.out, sizeof(slot.out));
	/* Pairs with the driver's barrier between seeing the slot its own and reading the reply. */
	smp_store_release(&shared->status_own, FIELD_PREP(DELIVERY_STATUS, status));
	if (!polled)
		myna_command_event(&fn->hca.eng, index);
}

/*
 * Run the commands whose bits are set in @slots, as the driver wrote them to the doorbell.
 * Without bus mastering they wait, since mlx5_core never gets back the slot of a lost command.
 */
void card_commands_run(struct card_function *fn, u32 slots)
{
	fn->rung_slots |= slots;
	while (fn->bus_master && fn->rung_slots) {
		unsigned int index = __ffs(fn->rung_slots);

		fn->rung_slots &= ~BIT(index);
		run_slot(fn, index);
	}
}
