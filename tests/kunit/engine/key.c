// SPDX-License-Identifier: GPL-2.0
/* Which memory a key reaches, for whom, and for how long. */
#include "fake_env.h"

#define START		0x7000000f00ULL		/* 256 bytes before the end of a page */
#define LENGTH		(256 + PAGE_4K + 64)
#define WINDOW		0x5000
#define PAGES		3
#define QPN		0x200

#define LOCAL_READ	MLX5_PERM_LOCAL_READ
#define LOCAL_WRITE	MLX5_PERM_LOCAL_WRITE
#define REMOTE_READ	MLX5_PERM_REMOTE_READ
#define REMOTE_WRITE	MLX5_PERM_REMOTE_WRITE
#define ATOMIC		MLX5_PERM_ATOMIC
#define ALL		(LOCAL_WRITE | MYNA_PERM_REMOTE)
#define BINDABLE	BIT(0)

/* What every UMR that makes a key valid sets */
#define MASK(name)	MLX5_MKEY_MASK_##name
#define VALID_MASK	(MASK(FREE) | MASK(KEY) | MASK(LEN) | MASK(START_ADDR) | MASK(LW) | \
			 MASK(RR) | MASK(RW) | MASK(A))

struct keys {
	struct fake_env *env;
	struct myna_owner user;
	struct myna_owner kernel;
	u8 *pages[PAGES];	/* allocated one by one */
	__be64 list[PAGES];
};

#define EXPECT_CAUSE(call, cause)	KUNIT_EXPECT_EQ(test, call, MYNA_CAUSE_##cause)

static struct keys *setup(struct kunit *test)
{
	struct fake_env *env = test->priv;
	struct keys *k = env_alloc(env, sizeof(*k));

	k->env = env;
	k->user = (struct myna_owner){ .eng = &env->eng, .pd = env->pd, .qpn = QPN };
	k->kernel = k->user;
	k->kernel.privileged = true;
	for (int i = 0; i < PAGES; i++) {
		k->pages[i] = env_alloc(env, PAGE_4K);
		/* Drivers flag each page as readable and writable. */
		set_address(&k->list[i], k->pages[i] + 3);
	}
	return k;
}

static void *begin_key(struct keys *k, u8 mode, u8 access)
{
	void *in = env_begin(k->env, MYNA_CMD_OP_CREATE_MKEY, 0);
	void *ctx = MLX5_ADDR_OF(myna_create_mkey_in, in, base.memory_key_mkey_entry);

	MLX5_SET(mkc, ctx, qpn, MYNA_ANY_QPN);
	MLX5_SET(mkc, ctx, umr_en, mode != MLX5_MKC_ACCESS_MODE_PA);
	MLX5_SET(mkc, ctx, length64, mode == MLX5_MKC_ACCESS_MODE_PA);
	MLX5_SET(mkc, ctx, lr, 1);
	MLX5_SET(mkc, ctx, pd, k->env->pd);
	MLX5_SET(mkc, ctx, access_mode_1_0, mode);
	MLX5_SET(mkc, ctx, mkey_7_0, 0x5a);
	MLX5_SET(mkc, ctx, lw, !!(access & LOCAL_WRITE));
	MLX5_SET(mkc, ctx, rr, !!(access & REMOTE_READ));
	MLX5_SET(mkc, ctx, rw, !!(access & REMOTE_WRITE));
	MLX5_SET(mkc, ctx, a, !!(access & ATOMIC));
	MLX5_SET(myna_create_mkey_in, in, bind_enable, !!(access & BINDABLE));
	return ctx;
}

static u32 end_key(struct keys *k)
{
	return env_must(k->env) << 8 | 0x5a;
}

static u32 region_at(struct keys *k, u64 start, u8 access)
{
	void *ctx = begin_key(k, MLX5_MKC_ACCESS_MODE_MTT, access);
	void *in = k->env->in;

	MLX5_SET(myna_create_mkey_in, in, base.translations_octword_actual_size, 2);
	MLX5_SET(mkc, ctx, translations_octword_size, 2);
	MLX5_SET64(mkc, ctx, start_addr, start);
	MLX5_SET64(mkc, ctx, len, LENGTH);
	MLX5_SET(mkc, ctx, log_page_size, 12);
	MLX5_SET(myna_create_mkey_in, in, first_byte_offset, START % PAGE_4K);
	memcpy(MLX5_ADDR_OF(myna_create_mkey_in, in, base.klm_pas_mtt), k->list, sizeof(k->list));
	return end_key(k);
}

static u32 region(struct keys *k, u8 access)
{
	return region_at(k, START, access);
}

static u32 dma_key(struct keys *k)
{
	begin_key(k, MLX5_MKC_ACCESS_MODE_PA, LOCAL_WRITE);
	return end_key(k);
}

static u32 window(struct keys *k, bool type2)
{
	void *ctx = begin_key(k, MLX5_MKC_ACCESS_MODE_KLMS, 0);

	MLX5_SET(mkc, ctx, free, 1);
	MLX5_SET(mkc, ctx, en_rinval, type2);
	return end_key(k);
}

/* It has room for four pages. */
static u32 fast_key(struct keys *k)
{
	void *ctx = begin_key(k, MLX5_MKC_ACCESS_MODE_MTT, 0);

	MLX5_SET(mkc, ctx, free, 1);
	MLX5_SET(mkc, ctx, translations_octword_size, 2);
	return end_key(k);
}

static int check(const struct myna_owner *owner, u32 key, u64 addr, u32 len, u8 access)
{
	struct mlx5_wqe_data_seg range = myna_range(key, addr, len);
	struct myna_buf buf = myna_buf_keyed(owner, &range, 1, 0, access);

	return without_bh(myna_check(&buf, len));
}

static int write(const struct myna_owner *owner, u32 key, u64 addr, u8 access, char *text)
{
	struct mlx5_wqe_data_seg range = myna_range(key, addr, strlen(text));
	struct myna_buf to = myna_buf_keyed(owner, &range, 1, 0, access);
	struct myna_buf from = myna_buf_flat(text);

	return without_bh(myna_copy(&to, &from, strlen(text)));
}

static int atomic(const struct myna_owner *owner, u32 key, u64 addr, u8 op,
		  const struct myna_atomic *args, u64 *original)
{
	struct mlx5_wqe_data_seg range = myna_range(key, addr, 8);
	struct myna_buf word = myna_buf_keyed(owner, &range, 1, 0, ATOMIC);

	return without_bh(myna_atomic_apply(&word, op, args, original));
}

static int umr(const struct myna_owner *owner, const struct myna_umr_wqe *wqe)
{
	return without_bh(myna_umr(owner, wqe, sizeof(*wqe)));
}

/* Bind @key, whose low byte may be new, at WINDOW to a part of @parent. */
static int bind(const struct myna_owner *owner, u32 key, bool type2, u32 parent, u64 addr, u32 len,
		u8 access)
{
	struct myna_umr_wqe wqe = {
		.ctrl.umr_mkey = cpu_to_be32(key),
		.umr.flags = MLX5_UMR_INLINE | (type2 ? MLX5_UMR_CHECK_NOT_FREE : 0),
		.umr.xlt_octowords = cpu_to_be16(4),
		.umr.mkey_mask = cpu_to_be64(VALID_MASK | (type2 ? MASK(QPN) : 0)),
		.mkey.flags = access,
		.mkey.qpn_mkey7_0 = cpu_to_be32(owner->qpn << 8 | (key & 0xff)),
		.mkey.start_addr = cpu_to_be64(WINDOW),
		.mkey.len = cpu_to_be64(len),
		.list = myna_range(parent, addr, len),
	};

	return umr(owner, &wqe);
}

static struct myna_umr_wqe reg_wqe(struct keys *k, u32 key, u64 len, u8 access)
{
	return (struct myna_umr_wqe){
		.ctrl.umr_mkey = cpu_to_be32(key),
		.umr.flags = MLX5_UMR_CHECK_NOT_FREE,
		.umr.xlt_octowords = cpu_to_be16(4),
		.umr.mkey_mask = cpu_to_be64(VALID_MASK | MASK(PAGE_SIZE) | MASK(EN_RINVAL)),
		.mkey.flags = access,
		.mkey.qpn_mkey7_0 = cpu_to_be32(key & 0xff),
		.mkey.flags_pd = cpu_to_be32(MLX5_MKEY_REMOTE_INVAL),
		.mkey.start_addr = cpu_to_be64(START),
		.mkey.len = cpu_to_be64(len),
		.mkey.log2_page_size = 12,
		.list = myna_range(dma_key(k), (uintptr_t)k->list, sizeof(k->list)),
	};
}

static int reg(struct keys *k, const struct myna_owner *owner, u32 key, u64 len, u8 access)
{
	struct myna_umr_wqe wqe = reg_wqe(k, key, len, access);

	return umr(owner, &wqe);
}

static int invalidate(const struct myna_owner *owner, u32 key)
{
	return without_bh(myna_invalidate(owner, key));
}

static void range_ends_at_the_byte(struct kunit *test)
{
	static const struct {
		u64 addr;
		u32 len;
		bool inside;
	} ranges[] = {
		{ START, LENGTH, true }, { START, 1, true }, { START + LENGTH - 1, 1, true },
		{ START - 1, 1 }, { START - 1, 2 }, { START, LENGTH + 1 }, { START + 1, LENGTH },
		{ START + LENGTH, 1 }, { START + BIT_ULL(32), 1 }, { START + 1, U32_MAX },
		{ 0, 1 }, { U64_MAX, 2 },
	};
	struct keys *k = setup(test);
	u32 key = region(k, 0);

	for (int i = 0; i < ARRAY_SIZE(ranges); i++) {
		int cause = check(&k->user, key, ranges[i].addr, ranges[i].len, LOCAL_READ);

		KUNIT_EXPECT_EQ_MSG(test, cause, ranges[i].inside ? 0 : MYNA_CAUSE_KEY_RANGE,
				    "range %d", i);
	}
}

static void addresses_follow_the_page_list(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, ALL);

	EXPECT_CAUSE(write(&k->user, key, START + 254, LOCAL_WRITE, "abcde"), NONE);
	KUNIT_EXPECT_MEMEQ(test, k->pages[0] + PAGE_4K - 3, "\0ab", 3);
	KUNIT_EXPECT_MEMEQ(test, k->pages[1], "cde", 4);

	EXPECT_CAUSE(write(&k->user, key, START + LENGTH - 2, LOCAL_WRITE, "xyz"), KEY_RANGE);
	KUNIT_EXPECT_NULL(test, memchr_inv(k->pages[2], 0, PAGE_4K));
	EXPECT_CAUSE(write(&k->user, key, START + LENGTH - 2, LOCAL_WRITE, "xy"), NONE);
	KUNIT_EXPECT_MEMEQ(test, k->pages[2] + 62, "xy", 3);
}

static void each_right_stands_alone(struct kunit *test)
{
	static const u8 rights[] = { LOCAL_WRITE, REMOTE_READ, REMOTE_WRITE, ATOMIC };
	struct keys *k = setup(test);

	for (int has = 0; has < ARRAY_SIZE(rights); has++) {
		u32 key = region(k, rights[has]);

		EXPECT_CAUSE(check(&k->user, key, START, 8, LOCAL_READ), NONE);
		for (int asks = 0; asks < ARRAY_SIZE(rights); asks++)
			KUNIT_EXPECT_EQ_MSG(test, check(&k->user, key, START, 8, rights[asks]),
					    has == asks ? 0 : MYNA_CAUSE_KEY_ACCESS,
					    "has %d, asks %d", has, asks);
	}
}

static void another_pd_is_refused(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, ALL | BINDABLE), mw = window(k, true), fast = fast_key(k);
	struct myna_owner other = k->kernel;

	other.pd = env_pd(k->env);
	EXPECT_CAUSE(check(&other, key, START, 1, LOCAL_READ), KEY_OWNER);
	EXPECT_CAUSE(check(&other, dma_key(k), START, 1, LOCAL_READ), KEY_OWNER);
	EXPECT_CAUSE(bind(&other, mw, true, key, START, 8, REMOTE_READ), KEY_OWNER);
	EXPECT_CAUSE(reg(k, &other, fast, LENGTH, ALL), KEY_OWNER);
	EXPECT_CAUSE(invalidate(&other, fast), KEY_OWNER);

	/* Nor can its own window borrow the region. */
	k->env->pd = other.pd;
	other.privileged = false;
	EXPECT_CAUSE(bind(&other, window(k, true), true, key, START, 8, REMOTE_READ), KEY_OWNER);
}

static void stale_keys_reach_nothing(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, ALL);

	EXPECT_CAUSE(check(&k->user, key ^ 1, START, 1, LOCAL_READ), KEY_UNKNOWN);
	EXPECT_CAUSE(check(&k->user, 0, START, 1, LOCAL_READ), KEY_UNKNOWN);
	KUNIT_EXPECT_NE(test, key >> 8, MYNA_LKEY_END >> 8);

	KUNIT_ASSERT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, key >> 8), 0);
	KUNIT_EXPECT_NE(test, region(k, ALL), key);
	EXPECT_CAUSE(check(&k->user, key, START, 1, LOCAL_READ), KEY_UNKNOWN);
}

/* Put a region that cannot be written in the place of @key. Returns the command's status. */
static int replace_read_only(struct keys *k, u32 key, u8 log_page_size)
{
	void *in = k->env->in;
	void *mkc = MLX5_ADDR_OF(myna_create_mkey_in, in, base.memory_key_mkey_entry);

	region(k, REMOTE_READ);
	MLX5_SET(myna_obj_in, in, op_mod, MYNA_MKEY_OPMOD_REPLACE);
	MLX5_SET(myna_obj_in, in, id, key >> 8);
	MLX5_SET(mkc, mkc, log_page_size, log_page_size);
	return env_run(k->env);
}

/* The table's nodes outlast a key, at the price of one number that stays reserved. */
static void short_lived_keys_reserve_one_number(struct kunit *test)
{
	struct keys *k = setup(test);
	struct xarray *xa = &k->env->eng.tables[MYNA_MKEY].xa;
	u32 index, reserved = 0;

	for (int i = 0; i < 3 * XA_CHUNK_SIZE; i++) {
		index = region_at(k, START, ALL) >> 8;
		KUNIT_ASSERT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, index), 0);
		KUNIT_ASSERT_NULL(test, myna_find(&k->env->eng, MYNA_MKEY, index));
	}
	for (; index; index--) {
		reserved += xa_insert(xa, index, NULL, GFP_KERNEL) == -EBUSY;
		xa_release(xa, index);
	}
	KUNIT_EXPECT_EQ(test, reserved, 1);
}

static void region_is_replaced_once_no_window_is_bound(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 mw = window(k, false), key = region(k, ALL | BINDABLE);

	EXPECT_CAUSE(bind(&k->user, mw, false, key, START, 8, REMOTE_WRITE), NONE);
	KUNIT_EXPECT_EQ(test, replace_read_only(k, key, 12), MLX5_CMD_STAT_RES_BUSY);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 8, REMOTE_WRITE), NONE);

	KUNIT_ASSERT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, mw >> 8), 0);
	KUNIT_EXPECT_EQ(test, replace_read_only(k, key, 11), MLX5_CMD_STAT_BAD_PARAM_ERR);
	EXPECT_CAUSE(check(&k->user, key, START, 8, REMOTE_WRITE), NONE);

	KUNIT_EXPECT_EQ(test, replace_read_only(k, key, 12), 0);
	EXPECT_CAUSE(check(&k->user, key, START, 8, REMOTE_READ), NONE);
	EXPECT_CAUSE(check(&k->user, key, START, 8, REMOTE_WRITE), KEY_ACCESS);
}

static void dma_key_is_for_kernel_queues(struct kunit *test)
{
	struct keys *k = setup(test);
	u64 addr = (uintptr_t)k->pages[0];
	u32 key = dma_key(k);

	EXPECT_CAUSE(write(&k->user, key, addr, LOCAL_WRITE, "no"), KEY_OWNER);
	EXPECT_CAUSE(write(&k->kernel, key, addr, REMOTE_WRITE, "no"), KEY_ACCESS);
	EXPECT_CAUSE(check(&k->kernel, key, addr, 2, REMOTE_READ), KEY_ACCESS);
	EXPECT_CAUSE(bind(&k->user, window(k, false), false, key, addr, 8, REMOTE_READ),
		     KEY_OWNER);
	KUNIT_EXPECT_EQ(test, k->pages[0][0], 0);
	EXPECT_CAUSE(write(&k->kernel, key, addr, LOCAL_WRITE, "yes"), NONE);
	KUNIT_EXPECT_STREQ(test, (char *)k->pages[0], "yes");

	begin_key(k, MLX5_MKC_ACCESS_MODE_PA, REMOTE_READ);
	KUNIT_EXPECT_EQ(test, env_run(k->env), MLX5_CMD_STAT_BAD_PARAM_ERR);
}

static void copy_names_the_side_at_fault(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, ALL);
	struct mlx5_wqe_data_seg list[] = {
		myna_range(key, START, 2), myna_range(0, 0, 0), myna_range(key, START + 8, 3),
		myna_range(key ^ 1, START, 1),
	};
	struct myna_buf keyed = myna_buf_keyed(&k->user, list, 4, 1, LOCAL_WRITE);
	char text[] = "abcde";
	struct myna_buf flat = myna_buf_flat(text);

	EXPECT_CAUSE(without_bh(myna_copy(&keyed, &flat, 4)), NONE);
	KUNIT_EXPECT_MEMEQ(test, k->pages[0] + 0xf00, "\0a\0\0\0\0\0\0bcd", 12);
	EXPECT_CAUSE(without_bh(myna_copy(&keyed, &flat, 5)), KEY_UNKNOWN);
	KUNIT_EXPECT_EQ(test, without_bh(myna_copy(&flat, &keyed, 5)),
			MYNA_CAUSE_KEY_UNKNOWN | MYNA_SOURCE_FAULT);
	keyed.nsge = 3;
	EXPECT_CAUSE(without_bh(myna_copy(&keyed, &flat, 5)), TOO_LONG);
}

static void window_narrows_its_region(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, LOCAL_WRITE | BINDABLE), mw = window(k, false);

	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 1, REMOTE_WRITE), KEY_UNKNOWN);
	EXPECT_CAUSE(bind(&k->user, mw, false, key, START + 256, 16, REMOTE_WRITE), NONE);
	EXPECT_CAUSE(write(&k->user, mw, WINDOW + 14, REMOTE_WRITE, "ab"), NONE);
	KUNIT_EXPECT_STREQ(test, (char *)k->pages[1] + 14, "ab");
	EXPECT_CAUSE(check(&k->user, mw, WINDOW + 14, 3, REMOTE_WRITE), KEY_RANGE);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW - 1, 1, REMOTE_WRITE), KEY_RANGE);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 1, REMOTE_READ), KEY_ACCESS);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 1, LOCAL_READ), KEY_ACCESS);

	EXPECT_CAUSE(bind(&k->user, mw + 1, false, key, START, 16, REMOTE_WRITE), NONE);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 1, REMOTE_WRITE), KEY_UNKNOWN);
	EXPECT_CAUSE(check(&k->user, mw + 1, WINDOW, 1, REMOTE_WRITE), NONE);

	KUNIT_EXPECT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, key >> 8),
			MLX5_CMD_STAT_RES_BUSY);
	EXPECT_CAUSE(check(&k->user, mw + 1, WINDOW, 1, REMOTE_WRITE), NONE);
	KUNIT_EXPECT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, mw >> 8), 0);
	KUNIT_EXPECT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DESTROY_MKEY, key >> 8), 0);
}

static void bind_gains_nothing(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, BINDABLE), mw = window(k, false);
	const struct myna_owner *user = &k->user;

	EXPECT_CAUSE(bind(user, mw, false, key, START, 8, REMOTE_WRITE), KEY_ACCESS);
	EXPECT_CAUSE(bind(user, mw, false, key, START, 8, ATOMIC), KEY_ACCESS);
	EXPECT_CAUSE(bind(user, mw, false, key, START + 1, LENGTH, REMOTE_READ), KEY_RANGE);
	EXPECT_CAUSE(bind(user, mw, false, region(k, ALL), START, 8, REMOTE_READ), KEY_ACCESS);
	EXPECT_CAUSE(bind(user, key, false, key, START, 8, REMOTE_READ), KEY_STATE);
	EXPECT_CAUSE(check(user, mw, WINDOW, 1, REMOTE_READ), KEY_UNKNOWN);

	EXPECT_CAUSE(bind(user, mw, false, key, START, 8, REMOTE_READ | LOCAL_WRITE), NONE);
	EXPECT_CAUSE(check(user, mw, WINDOW, 1, LOCAL_WRITE), KEY_ACCESS);
	EXPECT_CAUSE(bind(user, window(k, false), false, mw, WINDOW, 8, REMOTE_READ), KEY_ACCESS);
	EXPECT_CAUSE(invalidate(user, mw), KEY_STATE);
	EXPECT_CAUSE(invalidate(user, key), KEY_STATE);
}

static void type2_window_belongs_to_its_qp(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, BINDABLE), mw = window(k, true);
	struct myna_owner other = k->user;

	other.qpn++;
	EXPECT_CAUSE(bind(&k->user, mw, true, key, START, 8, REMOTE_READ), NONE);
	EXPECT_CAUSE(check(&other, mw, WINDOW, 8, REMOTE_READ), KEY_OWNER);
	EXPECT_CAUSE(invalidate(&other, mw), KEY_OWNER);
	EXPECT_CAUSE(bind(&other, mw, true, key, START, 8, REMOTE_READ), KEY_STATE);
	EXPECT_CAUSE(invalidate(&k->user, mw ^ 1), KEY_UNKNOWN);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 8, REMOTE_READ), NONE);

	EXPECT_CAUSE(invalidate(&k->user, mw), NONE);
	EXPECT_CAUSE(check(&k->user, mw, WINDOW, 8, REMOTE_READ), KEY_UNKNOWN);
	EXPECT_CAUSE(bind(&other, mw, true, key, START, 8, REMOTE_READ), NONE);
}

static void fast_registration_cycle(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = fast_key(k);

	EXPECT_CAUSE(check(&k->kernel, key, START, 1, LOCAL_READ), KEY_UNKNOWN);
	EXPECT_CAUSE(reg(k, &k->kernel, key, LENGTH, REMOTE_WRITE), NONE);
	EXPECT_CAUSE(write(&k->kernel, key, START + 255, REMOTE_WRITE, "ab"), NONE);
	KUNIT_EXPECT_EQ(test, k->pages[0][PAGE_4K - 1], 'a');
	KUNIT_EXPECT_EQ(test, k->pages[1][0], 'b');
	EXPECT_CAUSE(check(&k->kernel, key, START, 8, ATOMIC), KEY_ACCESS);
	EXPECT_CAUSE(reg(k, &k->kernel, key + 1, LENGTH, ATOMIC), KEY_STATE);

	EXPECT_CAUSE(invalidate(&k->kernel, key), NONE);
	EXPECT_CAUSE(check(&k->kernel, key, START, 1, REMOTE_WRITE), KEY_UNKNOWN);
	EXPECT_CAUSE(reg(k, &k->kernel, key + 1, LENGTH, ATOMIC), NONE);
	EXPECT_CAUSE(check(&k->kernel, key, START, 8, ATOMIC), KEY_UNKNOWN);
	EXPECT_CAUSE(check(&k->kernel, key + 1, START, 8, ATOMIC), NONE);
}

static void fast_registration_is_guarded(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = fast_key(k);

	EXPECT_CAUSE(reg(k, &k->user, key, LENGTH, ALL), KEY_OWNER);
	EXPECT_CAUSE(reg(k, &k->user, window(k, false), LENGTH, ALL), KEY_STATE);
	EXPECT_CAUSE(reg(k, &k->user, region(k, ALL), LENGTH, ALL), KEY_STATE);
	EXPECT_CAUSE(reg(k, &k->kernel, key, 256 + 2 * PAGE_4K + 1, ALL), KEY_RANGE);
	EXPECT_CAUSE(reg(k, &k->kernel, key, U64_MAX, ALL), KEY_RANGE);
	EXPECT_CAUSE(check(&k->kernel, key, START, 1, LOCAL_READ), KEY_UNKNOWN);

	EXPECT_CAUSE(reg(k, &k->kernel, key, 256 + 2 * PAGE_4K, ALL), NONE);
	EXPECT_CAUSE(invalidate(&k->user, key), KEY_OWNER);
}

/* The two WQEs of a long registration, as mlx5_ib sends them through its REG_UMR QP */
static void registration_in_parts(struct kunit *test)
{
	struct keys *k = setup(test);
	struct myna_owner driver = k->kernel, other = k->user;
	u32 key = fast_key(k), list_key = dma_key(k);
	struct myna_umr_wqe first = reg_wqe(k, key, LENGTH, ALL), last = first;

	driver.any_pd = true;
	other.pd = env_pd(k->env);
	first.umr.mkey_mask = 0;
	first.list = myna_range(list_key, (uintptr_t)k->list, 16);
	last.umr.flags |= MLX5_UMR_TRANSLATION_OFFSET_EN;
	last.umr.xlt_offset = cpu_to_be16(1);
	last.umr.mkey_mask |= cpu_to_be64(MASK(PD));
	last.mkey.flags_pd = cpu_to_be32(other.pd);
	last.list = myna_range(list_key, (uintptr_t)&k->list[2], 8);

	EXPECT_CAUSE(umr(&driver, &last), KEY_RANGE);
	EXPECT_CAUSE(umr(&driver, &first), NONE);
	EXPECT_CAUSE(check(&k->kernel, key, START, 1, LOCAL_READ), KEY_UNKNOWN);
	EXPECT_CAUSE(umr(&k->kernel, &last), BAD_WQE);
	EXPECT_CAUSE(umr(&driver, &last), NONE);

	EXPECT_CAUSE(check(&k->kernel, key, START, 1, LOCAL_READ), KEY_OWNER);
	EXPECT_CAUSE(write(&other, key, START + 255 + PAGE_4K, LOCAL_WRITE, "ab"), NONE);
	KUNIT_EXPECT_EQ(test, k->pages[1][PAGE_4K - 1], 'a');
	KUNIT_EXPECT_EQ(test, k->pages[2][0], 'b');
	KUNIT_EXPECT_EQ(test, env_simple(k->env, MLX5_CMD_OP_DEALLOC_PD, other.pd),
			MLX5_CMD_STAT_RES_BUSY);
}

static void umr_obeys_its_mask_and_flags(struct kunit *test)
{
	struct keys *k = setup(test);
	u32 key = region(k, ALL);
	struct myna_umr_wqe wqe = reg_wqe(k, key, 1, 0);

	wqe.umr.flags = MLX5_UMR_CHECK_FREE;
	wqe.umr.xlt_octowords = 0;
	wqe.umr.mkey_mask = cpu_to_be64(MASK(RW) | MASK(BSF_EN));
	EXPECT_CAUSE(umr(&k->kernel, &wqe), BAD_WQE);
	wqe.umr.mkey_mask = cpu_to_be64(MASK(RW));
	EXPECT_CAUSE(umr(&k->kernel, &wqe), NONE);
	EXPECT_CAUSE(check(&k->user, key, START, LENGTH, REMOTE_READ), NONE);
	EXPECT_CAUSE(check(&k->user, key, START, 1, REMOTE_WRITE), KEY_ACCESS);

	wqe.umr.mkey_mask = cpu_to_be64(MASK(FREE));
	wqe.mkey.status = MLX5_MKEY_STATUS_FREE;
	EXPECT_CAUSE(umr(&k->user, &wqe), KEY_STATE);
	EXPECT_CAUSE(umr(&k->kernel, &wqe), NONE);
	EXPECT_CAUSE(check(&k->user, key, START, 1, REMOTE_READ), KEY_UNKNOWN);
	EXPECT_CAUSE(umr(&k->kernel, &wqe), KEY_STATE);

	/* The page list is read through its own key. */
	wqe = reg_wqe(k, key, LENGTH, ALL);
	wqe.list.lkey ^= cpu_to_be32(1);
	EXPECT_CAUSE(umr(&k->kernel, &wqe), KEY_UNKNOWN);
	EXPECT_CAUSE(check(&k->user, key, START, 1, REMOTE_READ), KEY_UNKNOWN);
}

static void atomics_compute_their_results(struct kunit *test)
{
	static const struct {
		u8 op;
		struct myna_atomic args;
		u64 result;
	} steps[] = {
		{ IB_OPCODE_FETCH_ADD, { 0x1ffffffff }, 0x1ffffffff },
		{ IB_OPCODE_COMPARE_SWAP, { 7, 0xffffffff }, 0x1ffffffff },
		{ IB_OPCODE_COMPARE_SWAP, { 0x2ffffffff, 0x1ffffffff }, 0x2ffffffff },
		/* The low half wraps, and carries nothing into the high one. */
		{ MYNA_OP_MASKED_ADD, { 0x100000002, 0, 0x80000000 }, 0x300000001 },
		{ MYNA_OP_MASKED_SWAP, { 0xabcd, 0xf2, 0xff00, 0x0f }, 0x300000001 },
		{ MYNA_OP_MASKED_SWAP, { 0xabcd, 0xf1, 0xff00, 0x0f }, 0x30000ab01 },
	};
	struct keys *k = setup(test);
	u64 *word = (u64 *)k->pages[1], original;
	u32 key = region(k, ALL);

	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		EXPECT_CAUSE(atomic(&k->user, key, START + 256, steps[i].op, &steps[i].args,
				    &original), NONE);
		KUNIT_EXPECT_EQ_MSG(test, original, i ? steps[i - 1].result : 0, "step %d", i);
		KUNIT_EXPECT_EQ_MSG(test, *word, steps[i].result, "step %d", i);
	}

	/* An aligned address can still name memory that is not. */
	key = region_at(k, START + 4, ALL);
	EXPECT_CAUSE(atomic(&k->user, key, START + 8, steps[0].op, &steps[0].args, &original),
		     MISALIGNED);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(range_ends_at_the_byte),
	KUNIT_CASE(addresses_follow_the_page_list),
	KUNIT_CASE(each_right_stands_alone),
	KUNIT_CASE(another_pd_is_refused),
	KUNIT_CASE(stale_keys_reach_nothing),
	KUNIT_CASE(short_lived_keys_reserve_one_number),
	KUNIT_CASE(region_is_replaced_once_no_window_is_bound),
	KUNIT_CASE(dma_key_is_for_kernel_queues),
	KUNIT_CASE(copy_names_the_side_at_fault),
	KUNIT_CASE(window_narrows_its_region),
	KUNIT_CASE(bind_gains_nothing),
	KUNIT_CASE(type2_window_belongs_to_its_qp),
	KUNIT_CASE(fast_registration_cycle),
	KUNIT_CASE(fast_registration_is_guarded),
	KUNIT_CASE(registration_in_parts),
	KUNIT_CASE(umr_obeys_its_mask_and_flags),
	KUNIT_CASE(atomics_compute_their_results),
	{}
};

static struct kunit_suite suite = {
	.name = "myna_nic_key",
	.init = fake_env_init,
	.exit = fake_env_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
