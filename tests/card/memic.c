// SPDX-License-Identifier: GPL-2.0
/* What the card makes of good and bad uses of device memory. A failure ends the program. */
#include "rig.h"

#define START		MYNA_MEMIC_START
#define END		MYNA_MEMIC_END
#define BAD_OP		MLX5_CMD_STAT_BAD_OP_ERR
#define BAD_PARAM	MLX5_CMD_STAT_BAD_PARAM_ERR
#define BAD_RES		MLX5_CMD_STAT_BAD_RES_ERR
#define NO_RES		MLX5_CMD_STAT_NO_RES_ERR
#define PATTERN		0x12345678

static struct guest *const a = &guests[0], *const b = &guests[1];
static struct command command;
static void *const in = command.bytes;
static u32 uid, pd;	/* of the commands that follow */

static void begin(u16 opcode, u32 len)
{
	command = (struct command){ .len = len };
	MLX5_SET(myna_obj_in, in, opcode, opcode);
	MLX5_SET(myna_obj_in, in, uid, uid);
}

#define BEGIN(op, layout)	begin(MLX5_CMD_OP_##op, MLX5_ST_SZ_BYTES(layout))

static u8 run(void)
{
	return command_run(a, &command);
}

static const void *reply(void)
{
	return ((struct mlx5_cmd_layout *)page_of(a, PAGE_COMMANDS))->out;
}

/* Run the command, which must succeed, and return the new object's number. */
static u32 create(void)
{
	expect(!run());
	return MLX5_GET(myna_obj_out, reply(), id);
}

static u8 alloc(u64 from, u32 range, u32 size)
{
	BEGIN(ALLOC_MEMIC, alloc_memic_in);
	MLX5_SET64(alloc_memic_in, in, range_start_addr, from);
	MLX5_SET(alloc_memic_in, in, range_size, range);
	MLX5_SET(alloc_memic_in, in, memic_size, size);
	return run();
}

static u8 dealloc(u64 start, u32 size)
{
	BEGIN(DEALLOC_MEMIC, dealloc_memic_in);
	MLX5_SET64(dealloc_memic_in, in, memic_start_addr, start);
	MLX5_SET(dealloc_memic_in, in, memic_size, size);
	return run();
}

static void *describe_key(u64 start, u64 len)
{
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	BEGIN(CREATE_MKEY, create_mkey_in);
	MLX5_SET(mkc, mkc, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MEMIC & 3);
	MLX5_SET(mkc, mkc, access_mode_4_2, MLX5_MKC_ACCESS_MODE_MEMIC >> 2);
	MLX5_SET(mkc, mkc, lw, 1);
	MLX5_SET(mkc, mkc, qpn, MYNA_ANY_QPN);
	MLX5_SET(mkc, mkc, pd, pd);
	MLX5_SET64(mkc, mkc, start_addr, start);
	MLX5_SET64(mkc, mkc, len, len);
	return mkc;
}

static u8 try_key(u64 start, u64 len)
{
	describe_key(start, len);
	return run();
}

static u32 make_key(u64 start, u64 len)
{
	describe_key(start, len);
	return create() << 8;
}

static u32 load(struct guest *guest, u64 addr)
{
	u8 word[] = { 1, 2, 3, 4 };

	card_registers_read(guest->fn, addr, word, sizeof(word));
	return get_unaligned_be32(word);
}

/* Write PATTERN as a queue of the current PD would. Returns 0 or a cause. */
static int write_by_key(u32 key, u64 addr)
{
	struct myna_owner owner = { .eng = &a->fn->hca.eng, .pd = pd };
	__be32 word = cpu_to_be32(PATTERN);
	struct mlx5_wqe_data_seg sge = myna_range(key, addr, sizeof(word));
	struct myna_buf to = myna_buf_keyed(&owner, &sge, 1, 0, MLX5_PERM_LOCAL_WRITE);
	struct myna_buf from = myna_buf_flat(&word);

	return myna_copy(&to, &from, sizeof(word));
}

static void bad_allocations(void)
{
	expect(alloc(START, PAGE_SIZE, 0) == BAD_PARAM);
	expect(alloc(START, PAGE_SIZE, 100) == BAD_PARAM);
	expect(alloc(START, PAGE_SIZE, PAGE_SIZE + 64) == BAD_PARAM);
	expect(alloc(START, END - START, MYNA_MAX_MEMIC_SIZE + 64) == BAD_PARAM);
	expect(alloc(START - PAGE_SIZE, 2 * PAGE_SIZE, 64) == BAD_PARAM);
	expect(alloc(END - PAGE_SIZE, 2 * PAGE_SIZE, 64) == BAD_PARAM);
	expect(alloc(-PAGE_SIZE, START + 2 * PAGE_SIZE, 64) == BAD_PARAM);
	expect(!alloc(END - PAGE_SIZE, PAGE_SIZE, 64));
	MLX5_SET(alloc_memic_in, in, log_memic_addr_alignment, 7);
	expect(run() == BAD_PARAM);
}

static void no_shared_page(void)
{
	u64 after = START + PAGE_SIZE + MYNA_MAX_MEMIC_SIZE;

	expect(!alloc(START + PAGE_SIZE, MYNA_MAX_MEMIC_SIZE, MYNA_MAX_MEMIC_SIZE - 64));
	expect(alloc(after - 64, 64, 64) == NO_RES);
	expect(alloc(after - PAGE_SIZE, PAGE_SIZE, 64) == NO_RES);
	expect(alloc(START, 2 * PAGE_SIZE, PAGE_SIZE + 64) == NO_RES);
	expect(!alloc(START, END - START, PAGE_SIZE + 64));
	expect(MLX5_GET64(alloc_memic_out, reply(), memic_start_addr) == after);
}

static void bad_frees(void)
{
	u32 key;

	expect(dealloc(START, 128) == BAD_RES);
	expect(!alloc(START, PAGE_SIZE, 128));
	expect(dealloc(START, 64) == BAD_RES);
	expect(dealloc(START + 64, 128) == BAD_RES);
	key = make_key(START, 128);
	expect(dealloc(START, 128) == MLX5_CMD_STAT_RES_BUSY);
	BEGIN(DESTROY_MKEY, destroy_mkey_in);
	MLX5_SET(destroy_mkey_in, in, mkey_index, key >> 8);
	expect(!run() && !dealloc(START, 128));
	expect(dealloc(START, 128) == BAD_RES);
}

static void bad_keys(void)
{
	void *mkc;

	expect(try_key(START, 64) == BAD_RES);
	expect(!alloc(START, PAGE_SIZE, PAGE_SIZE) && !alloc(START + PAGE_SIZE, PAGE_SIZE, 64));
	expect(try_key(START + 1, PAGE_SIZE) == BAD_RES);
	expect(try_key(START + PAGE_SIZE, 65) == BAD_RES);
	expect(try_key(START + 64, -32ULL) == BAD_PARAM);
	expect(try_key(DMA(PAGE_SEND), 64) == BAD_PARAM);
	mkc = describe_key(START, 64);
	MLX5_SET(mkc, mkc, umr_en, 1);
	expect(run() == BAD_PARAM);

	expect(write_by_key(make_key(START + PAGE_SIZE, 0), 0) == MYNA_CAUSE_KEY_RANGE);
	expect(!dealloc(START + PAGE_SIZE, 64) && !dealloc(START, PAGE_SIZE));
}

static void key_bounds(void)
{
	u32 key;

	expect(!alloc(START, 2 * PAGE_SIZE, 2 * PAGE_SIZE));
	key = make_key(START + PAGE_SIZE - 10, 12);
	expect(write_by_key(key, 9) == MYNA_CAUSE_KEY_RANGE);
	expect(write_by_key(key, START + PAGE_SIZE - 10) == MYNA_CAUSE_KEY_RANGE);
	expect(!write_by_key(key, 8));
	expect(load(a, START + PAGE_SIZE - 2) == PATTERN);
	expect(!load(b, START + PAGE_SIZE - 2));
}

static void cleared(void)
{
	u64 last = START + PAGE_SIZE - sizeof(u32);

	for (int round = 0; round < 3; round++) {
		guest_write32(a, last, PATTERN);
		expect(!load(a, last));
		expect(!alloc(START, PAGE_SIZE, 64) && !load(a, last));
		guest_write32(a, last, PATTERN);
		expect(load(a, last) == PATTERN);
		if (round) {
			card_function_reset(a->fn);
			a->num_setup = 0;
			guest_start(a);
		} else {
			expect(!dealloc(START, 64));
		}
	}
}

static void devx_user(void)
{
	u32 key;

	expect(!alloc(START, PAGE_SIZE, 64));
	key = make_key(START, 64);
	BEGIN(CREATE_UCTX, create_uctx_in);
	uid = create();
	BEGIN(ALLOC_PD, alloc_pd_in);
	pd = create();

	expect(alloc(START + PAGE_SIZE, PAGE_SIZE, 64) == BAD_OP);
	expect(dealloc(START, 64) == BAD_OP);
	expect(try_key(START, 64) == BAD_PARAM);
	MLX5_SET(create_mkey_in, in, mkey_umem_valid, 1);
	expect(run() == BAD_PARAM);
	expect(write_by_key(key, 0) == MYNA_CAUSE_KEY_OWNER);
}

static void no_uar_there(void)
{
	a->fn->hca.eng.tables[MYNA_UAR].next = START / PAGE_SIZE - 1;
	BEGIN(ALLOC_UAR, alloc_uar_in);
	expect(create() == START / PAGE_SIZE - 1);
	expect(create() < START / PAGE_SIZE);
}

static const struct {
	void (*run)(void);
	const char *name;
} cases[] = {
	{ bad_allocations, "a bad size, range or alignment is refused" },
	{ no_shared_page, "no two allocations share a page" },
	{ bad_frees, "only a whole allocation with no key can be freed" },
	{ bad_keys, "a key lies within one allocation, and an empty key holds none" },
	{ key_bounds, "a key is zero-based, and writes what its own function's BAR shows" },
	{ cleared, "nothing outlasts a free or a reset" },
	{ devx_user, "a DEVX user cannot allocate, free or reach it" },
	{ no_uar_there, "no UAR gets a page of it" },
};

int main(void)
{
	setlinebuf(stdout);
	printf("1..%zu\n", ARRAY_SIZE(cases));
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		rig_begin();
		guest_start(a);
		guest_start(b);
		uid = 0;
		BEGIN(ALLOC_PD, alloc_pd_in);
		pd = create();
		cases[i].run();
		rig_end();
		printf("ok %u - %s\n", i + 1, cases[i].name);
	}
	return 0;
}
