// SPDX-License-Identifier: GPL-2.0
/* Fuzzes configuration space, BAR 0, the command queue's mailboxes, and the card's commands. */
#include "fuzz.h"

void fuzz_prepare(struct guest *guest)
{
	guest_start(guest);
}

void fuzz_finish(struct guest *guest)
{
	expect_closed(guest);
}

/* One of the commands that started the function, or any row of the card's table */
static void take_command(struct guest *guest, struct command *command, u8 how)
{
	struct myna_engine *eng = &guest->fn->hca.eng;
	const struct myna_command *rows = eng->extension->commands, *row = rows;
	struct myna_obj *obj;
	unsigned long id = 0;

	if (how & 0x80) {
		*command = guest->setup[take8() % guest->num_setup];
	} else {
		for (u32 n = take8(); n; n--)
			row = row[1].opcode ? row + 1 : rows;
		command->len = row->inlen + (row->flags & MYNA_CMD_LIST ? take8() * 4 : 0);
		memset(command->bytes, 0, command->len);
		MLX5_SET(myna_obj_in, command->bytes, opcode, row->opcode);
		obj = xa_first_from(&eng->tables[row->names % MYNA_NUM_KINDS].xa, &id);
		if (obj && row->names != MYNA_NAMES_NOTHING)
			MLX5_SET(myna_obj_in, command->bytes, id, id);
		else if (obj && how & 0x40 && command->len >= MLX5_ST_SZ_BYTES(delete_fte_in))
			MLX5_SET(delete_fte_in, command->bytes, table_id, id);
		if (row->opcode == MLX5_CMD_OP_ACCESS_REG)
			MLX5_SET(access_register_in, command->bytes, register_id,
				 0x5000 + take8() % 9);
	}
	/* Most of what matters is near the start. */
	take_patches(command->bytes + 2, min(command->len, 64) - 2);
	take_patches(command->bytes, command->len);
}

static u64 take_register(void)
{
	static const u16 places[] = {
		0, 0x10, MYNA_UAR_CQ, MYNA_UAR_EQ_ARM, 0x200, 0x230, MYNA_UAR_SEND,
		MYNA_UAR_SEND_ALT,
	};
	u8 how = take8();

	return how % 4 * PAGE_SIZE + places[how >> 5] + take8() % 16;
}

void fuzz_step(struct guest *guest)
{
	u8 how = take8(), data[16] = {};
	u32 len = take8() % sizeof(data) + 1;
	static struct command command;

	switch (how % 10) {
	case 0:
		take_patches(data, len);
		card_config_write(guest->fn, take8(), data, how & 0x80 ? 1 : len);
		break;
	case 1:
		card_registers_read(guest->fn, take_register(), data, len);
		break;
	case 2:
		put_unaligned_be32(how & 0x80 ? guest->cqn : guest->sqn << 8, data + 4);
		take_patches(data, len);
		card_registers_write(guest->fn, take_register(), data, len);
		break;
	case 3:
		take_command(guest, &command, how);
		command_write(guest, &command, take16() % MAX_COMMAND);
		take_patches(page_of(guest, PAGE_COMMANDS), sizeof(struct mlx5_cmd_layout));
		take_patches(page_of(guest, len & 1 ? PAGE_INBOX : PAGE_OUTBOX) +
			     offsetof(struct mlx5_cmd_prot_block, next), 16);
		command_ring(guest);
		break;
	case 4:
		/* A frame meets whatever the commands have made of the steering. */
		post_receive(guest, DMA(PAGE_RECEIVE), RECEIVE_SIZE);
		len = build_headers(command.bytes, &guests[1], guest, len % NUM_FRAME_KINDS, 0);
		card_switch_forward(&guests[1].fn->port, command.bytes, len, 0);
		card_switch_settle();
		rig_run();
		break;
	default:
		take_command(guest, &command, how);
		command_run(guest, &command);
	}
}
