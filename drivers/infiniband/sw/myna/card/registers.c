// SPDX-License-Identifier: GPL-2.0
/*
 * BAR 0. Page n is UAR n, whose registers can only be written. The initialization
 * segment lies over the first pages, and has nothing to write beyond page 0.
 * The last pages are device memory.
 */
#include "card.h"

#define REGISTER(name)		offsetof(struct mlx5_init_seg, name)
#define COMMAND_INTERFACE	5
#define QUEUE_ADDRESS_LOW	GENMASK(31, 12)
#define INTERFACE_STATE		GENMASK(10, 8)
#define QUEUE_LOG_SIZE		GENMASK(7, 4)
#define QUEUE_LOG_STRIDE	GENMASK(3, 0)
#define RESET_REQUESTED		BIT(31)		/* in the word of health.rfr_severity */
#define SYNDROME		GENMASK(23, 16)	/* in the word of health.irisc_index */
#define INTERNAL_ERROR		MLX5_INITIAL_SEG_HEALTH_SYNDROME_FW_INTERNAL_ERR

static u32 read_word(struct card_function *fn, u64 offset)
{
	bool failed = fn->hca.eng.failed;

	switch (offset) {
	case REGISTER(fw_rev):
		return MYNA_FW_MINOR << 16 | MYNA_FW_MAJOR;
	case REGISTER(cmdif_rev_fw_sub):
		return COMMAND_INTERFACE << 16 | MYNA_FW_SUBMINOR;
	case REGISTER(cmdq_addr_h):
		return fn->command_queue >> 32;
	case REGISTER(cmdq_addr_l_sz):
		return (fn->command_queue & QUEUE_ADDRESS_LOW) |
		       FIELD_PREP(INTERFACE_STATE, fn->interface_state) |
		       FIELD_PREP(QUEUE_LOG_SIZE, CARD_LOG_CMD_SLOTS) |
		       FIELD_PREP(QUEUE_LOG_STRIDE, ilog2(sizeof(struct mlx5_cmd_layout)));
	case REGISTER(health.rfr_severity):
		return failed ? RESET_REQUESTED : 0;
	case REGISTER(health.irisc_index):
		return failed ? FIELD_PREP(SYNDROME, INTERNAL_ERROR) : 0;
	case REGISTER(internal_timer_h):
		return myna_now() >> 32;
	case REGISTER(internal_timer_l):
		return myna_now();
	case REGISTER(health_counter):
		/* To answer is to be alive, so the counter needs no timer. */
		return ++fn->health_counter & MYNA_24BIT;
	default:
		return 0;
	}
}

void card_registers_read(struct card_function *fn, u64 offset, u8 *data, u32 len)
{
	u8 word[sizeof(u32)];

	if (offset >= MYNA_MEMIC_START) {
		myna_memic_access(&fn->hca.eng, offset, data, len, false);
		return;
	}

	for (u64 at = offset; at < offset + len; at++) {
		if (at == offset || IS_ALIGNED(at, sizeof(word)))
			put_unaligned_be32(read_word(fn, at - at % sizeof(word)), word);
		*data++ = word[at % sizeof(word)];
	}
}

/* A driver writes this when it starts and when it gives up. Either ends what went before. */
static void set_interface(struct card_function *fn, u32 value)
{
	u64 address = (fn->command_queue & GENMASK_ULL(63, 32)) | (value & QUEUE_ADDRESS_LOW);

	card_firmware_reset(fn);
	fn->command_queue = address;
	fn->interface_state = value & INTERFACE_STATE ? MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED :
							MLX5_INITIAL_SEG_NIC_INTERFACE_FULL_DRIVER;
}

static void write_segment(struct card_function *fn, u32 offset, u32 value)
{
	switch (offset) {
	case REGISTER(cmdq_addr_h):
		fn->command_queue = (u64)value << 32 | (u32)fn->command_queue;
		break;
	case REGISTER(cmdq_addr_l_sz):
		set_interface(fn, value);
		break;
	case REGISTER(cmd_dbell):
		if (fn->interface_state == MLX5_INITIAL_SEG_NIC_INTERFACE_FULL_DRIVER && !fn->mute)
			card_commands_run(fn, value);
		break;
	}
}

static void ring(struct card_function *fn, u32 uarn, u32 offset, __be32 first, __be32 second)
{
	__be32 words[] = { first, second };
	__be64 value;

	memcpy(&value, words, sizeof(value));
	if (offset >= MYNA_UAR_SEND)
		myna_eth_doorbell(&fn->hca.eth, uarn, be32_to_cpu(second) >> 8);
	myna_uar_write(&fn->hca.eng, uarn, offset, value);
}

static bool is_eq_doorbell(u32 offset)
{
	return offset == MYNA_UAR_EQ_ARM || offset == MYNA_UAR_EQ_UPDATE;
}

/* An EQ's doorbell is one word. The others are two, which a 32-bit guest stores in turn. */
static void write_uar(struct card_function *fn, u32 uarn, u32 offset, __be32 word)
{
	if (is_eq_doorbell(offset))
		ring(fn, uarn, offset, word, 0);
	else if (IS_ALIGNED(offset, sizeof(u64)))
		fn->half_doorbell = word;
	else if (!is_eq_doorbell(offset - sizeof(word)))
		ring(fn, uarn, offset - sizeof(word), fn->half_doorbell, word);
}

/* In a register, a store of less than an aligned word does nothing. */
void card_registers_write(struct card_function *fn, u64 offset, const u8 *data, u32 len)
{
	if (offset >= MYNA_MEMIC_START) {
		myna_memic_access(&fn->hca.eng, offset, (u8 *)data, len, true);
		return;
	}
	if (!IS_ALIGNED(offset | len, sizeof(u32)))
		return;

	for (u64 at = offset; at < offset + len; at += sizeof(u32), data += sizeof(u32)) {
		u32 value = get_unaligned_be32(data);

		if (at < PAGE_SIZE)
			write_segment(fn, at, value);
		else
			write_uar(fn, at / PAGE_SIZE, at % PAGE_SIZE, cpu_to_be32(value));
	}
}
