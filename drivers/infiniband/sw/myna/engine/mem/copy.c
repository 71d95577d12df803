// SPDX-License-Identifier: GPL-2.0
/*
 * Access to registered memory. Every byte that a request moves passes through grant(), or its
 * shortcut grant_span(), and both leave the decision to judge().
 */
#include "mem.h"

/* Memory that has been granted, and stays so until revoke() */
struct grant {
	struct myna_mkey *region;	/* NULL for MYNA_NULL_LKEY */
	struct myna_mkey *outer;	/* the indirect keys on the way there, if any */
	struct myna_mkey *inner;
	u64 offset;		/* into the region's pages, or a DMA address */
};

static_assert(MYNA_MAX_INDIRECTION == 2);

/* Keys are used only within a walk on their adapter, for which myna_pages_fence() waits. */
static __always_inline struct myna_walks *walk_announce(const struct myna_buf *buf)
{
	struct myna_walks *walks;

	if (!buf || !buf->nsge)
		return NULL;

	walks = this_cpu_ptr(buf->owner->eng->walks);
	WRITE_ONCE(walks->begun, walks->begun + 1);
	return walks;
}

static __always_inline void walk_end(struct myna_walks *walks)
{
	if (!walks)
		return;

	/* Pairs with the acquire in the fence, after which the memory may be reused. */
	smp_store_release(&walks->ended, walks->ended + 1);
}

/* A copy on one host can use the keys of two adapters. */
struct walk_pair {
	struct myna_walks *first;
	struct myna_walks *second;
};

static __always_inline struct walk_pair walks_begin(const struct myna_buf *first,
						    const struct myna_buf *second)
{
	struct walk_pair pair;

	pair.first = walk_announce(first);
	pair.second = walk_announce(second);
	/* Pairs with the fence: either that sees these walks, or they see what it has closed. */
	smp_mb();
	return pair;
}

static __always_inline void walks_end(struct walk_pair pair)
{
	walk_end(pair.first);
	walk_end(pair.second);
}

static __always_inline bool hold(struct myna_mkey *mkey)
{
	if (mkey->counted)
		return atomic_inc_unless_negative(&mkey->state);
	/* Pairs with the release in myna_mkey_open(). */
	return atomic_read_acquire(&mkey->state) >= 0;
}

static __always_inline void put_key(struct myna_mkey *mkey)
{
	/* Pairs with the acquire in myna_mkey_close(). */
	if (mkey->counted)
		atomic_dec_return_release(&mkey->state);
}

/* Returns 0 if the held key is @owner's, covers the range, and has the rights in @access. */
static __always_inline int judge(const struct myna_mkey *mkey, const struct myna_owner *owner,
				 u32 key, u64 addr, u64 len, u8 access)
{
	const struct myna_mapping *map = &mkey->map;

	if (map->key != key)
		return MYNA_CAUSE_KEY_UNKNOWN;
	if (map->pdn != owner->pd || (map->qpn != MYNA_ANY_QPN && map->qpn != owner->qpn) ||
	    (mkey->mode == MLX5_MKC_ACCESS_MODE_PA && !owner->privileged))
		return MYNA_CAUSE_KEY_OWNER;
	if (access & ~map->access)
		return MYNA_CAUSE_KEY_ACCESS;
	if (addr < map->start || len > map->len || addr - map->start > map->len - len)
		return MYNA_CAUSE_KEY_RANGE;
	return 0;
}

/* Hold the key, unless judge() refuses it. */
static __always_inline int get_key(const struct myna_owner *owner, u32 key, u64 addr, u64 len,
				   u8 access, struct myna_mkey **held)
{
	struct myna_mkey *mkey = myna_find(owner->eng, MYNA_MKEY, key >> 8);
	int cause;

	if (!mkey || !hold(mkey))
		return MYNA_CAUSE_KEY_UNKNOWN;

	cause = judge(mkey, owner, key, addr, len, access);
	if (cause)
		put_key(mkey);
	else
		*held = mkey;
	return cause;
}

/* Behind an indirect key, a key needs only the local right that goes with @access. */
static u8 local_right(u8 access)
{
	return access & ~(MLX5_PERM_LOCAL_READ | MLX5_PERM_REMOTE_READ) ? MLX5_PERM_LOCAL_WRITE :
									  MLX5_PERM_LOCAL_READ;
}

/* Hold the region behind a window with the remote rights in @access. */
static int get_parent(const struct myna_owner *owner, u32 key, u64 addr, u64 len, u8 access,
		      struct myna_mkey **held)
{
	struct myna_mkey *parent;
	int cause;

	cause = get_key(owner, key, addr, len, local_right(access), &parent);
	if (cause)
		return cause;
	if (!parent->bindable) {
		put_key(parent);
		return MYNA_CAUSE_KEY_ACCESS;
	}
	*held = parent;
	return 0;
}

int myna_check_parent(const struct myna_owner *owner, u32 key, u64 addr, u64 len, u8 access)
{
	struct myna_buf keyed = myna_buf_keyed(owner, NULL, 1, 0, access);
	struct walk_pair walks = walks_begin(&keyed, NULL);
	struct myna_mkey *parent;
	int cause;

	cause = get_parent(owner, key, addr, len, access, &parent);
	if (!cause)
		put_key(parent);
	walks_end(walks);
	return cause;
}

static __always_inline void revoke(struct grant *grant)
{
	if (grant->region)
		put_key(grant->region);
	if (unlikely(grant->outer)) {
		put_key(grant->outer);
		if (grant->inner)
			put_key(grant->inner);
	}
	*grant = (struct grant){};
}

/*
 * Turn @addr, under a key that the caller holds, into a range of the next @key. @len is
 * cut at the end of the entry. Returns false if the entries do not reach so far.
 */
static bool follow_entry(const struct myna_mkey *mkey, u32 *key, u64 *addr, u32 *len)
{
	const struct myna_entry *entries = mkey->entries;
	u32 low = 0, high = mkey->num_entries - 1;
	u64 offset = *addr - mkey->map.start;
	u64 repetition;

	if (!mkey->num_entries || !entries[high].end)
		return false;

	repetition = offset / entries[high].end;
	offset %= entries[high].end;
	if (repetition >= mkey->repetitions)
		return false;

	/* Find the first entry that ends above the offset. */
	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (entries[middle].end > offset)
			high = middle;
		else
			low = middle + 1;
	}
	*key = entries[low].key;
	*addr = entries[low].addr + repetition * entries[low].stride + offset -
		(low ? entries[low - 1].end : 0);
	*len = min_t(u64, *len, entries[low].end - offset);
	return true;
}

/* @mkey is held, and indirect. Follow it to a region, and note in @out each key that is held. */
static int descend(const struct myna_buf *buf, struct myna_mkey *mkey, u64 addr, u32 *len,
		   struct grant *out)
{
	for (int depth = 0; myna_mkey_is_indirect(mkey); depth++) {
		int cause = MYNA_CAUSE_KEY_RANGE;
		u32 key;

		if (depth == MYNA_MAX_INDIRECTION) {
			put_key(mkey);
			return MYNA_CAUSE_KEY_ACCESS;
		}

		*(depth ? &out->inner : &out->outer) = mkey;
		if (myna_mkey_is_window(mkey, buf->owner)) {
			addr += mkey->map.offset - mkey->map.start;
			cause = get_parent(buf->owner, mkey->map.parent, addr, *len, buf->access,
					   &mkey);
		} else if (follow_entry(mkey, &key, &addr, len)) {
			cause = get_key(buf->owner, key, addr, *len, local_right(buf->access),
					&mkey);
		}
		if (cause)
			return cause;
	}
	out->region = mkey;
	out->offset = addr - mkey->map.start + mkey->map.offset;
	return 0;
}

/**
 * grant() - turn a key and a range into memory
 * @buf: gives the owner, whose PD, QP and privilege the key must match, and the right needed
 * @key: an lkey or rkey, from an untrusted WQE or packet
 * @addr: the range's start, in the key's address space
 * @len: the range's length, which becomes less if an entry of an indirect key ends sooner
 * @out: is empty, and becomes the memory
 *
 * The caller is within a walk. Each key on the way is held until revoke(), which also follows
 * a refusal. Invalidation and destruction spin until then, or until the walk ends, so the
 * caller takes no lock and does not sleep meanwhile.
 *
 * Return: 0, or the enum myna_cause for which access is refused.
 */
static __always_inline int grant(const struct myna_buf *buf, u32 key, u64 addr, u32 *len,
				 struct grant *out)
{
	struct myna_mkey *mkey;
	int cause;

	cause = get_key(buf->owner, key, addr, *len, buf->access, &mkey);
	if (cause)
		return key == MYNA_NULL_LKEY && !(buf->access & MYNA_PERM_REMOTE) ? 0 : cause;
	if (unlikely(myna_mkey_is_indirect(mkey))) {
		/* With no pointer to the caller's variables, those can stay in registers. */
		struct grant found = {};
		u32 reach = *len;

		cause = descend(buf, mkey, addr, &reach, &found);
		*out = found;
		*len = reach;
		return cause;
	}

	out->region = mkey;
	out->offset = addr - mkey->map.start + mkey->map.offset;
	return 0;
}

static __always_inline bool is_written(const struct myna_buf *buf)
{
	return !(buf->access & (MLX5_PERM_LOCAL_READ | MLX5_PERM_REMOTE_READ));
}

/*
 * The region that allows the next @len bytes of @buf, if they are all in its first range and
 * the walk alone holds the key. NULL is no refusal: grant() takes every other case.
 */
static __always_inline const struct myna_mkey *plain_region(const struct myna_buf *buf, u32 len,
							    u64 *offset)
{
	const struct mlx5_wqe_data_seg *sge = buf->sge;
	struct myna_mkey *mkey;
	u64 addr;
	u32 key;

	if (buf->flat || !buf->nsge || (u64)buf->offset + len > be32_to_cpu(sge->byte_count))
		return NULL;

	key = be32_to_cpu(sge->lkey);
	addr = be64_to_cpu(sge->addr) + buf->offset;
	mkey = myna_find(buf->owner->eng, MYNA_MKEY, key >> 8);
	if (!mkey || mkey->counted || !hold(mkey) ||
	    judge(mkey, buf->owner, key, addr, len, buf->access))
		return NULL;

	*offset = addr - mkey->map.start + mkey->map.offset;
	return mkey;
}

/* Most accesses are to flat memory or to one pinned region, and need no cursor. */
struct span {
	const struct myna_mkey *region;	/* NULL for flat memory */
	u64 offset;			/* as in a grant */
};

/* Whether the next @len bytes of @buf are such a span. False is no refusal either. */
static __always_inline bool grant_span(const struct myna_buf *buf, u32 len, struct span *span)
{
	*span = (struct span){};
	if (!buf->nsge)
		return buf->flat;

	span->region = plain_region(buf, len, &span->offset);
	return span->region && !span->region->on_demand &&
	       !(MYNA_MEMIC_PAGES && span->region->mode == MLX5_MKC_ACCESS_MODE_MEMIC);
}

/* The memory after the first @done bytes, or NULL if DMA fails. @len is cut at its end. */
static __always_inline u8 *span_piece(const struct myna_buf *buf, const struct span *span, u32 done,
				      u32 *len)
{
	const struct myna_mkey *mkey = span->region;
	u64 addr = span->offset + done;

	if (!mkey)
		return buf->flat + done;
	if (mkey->mode == MLX5_MKC_ACCESS_MODE_MTT) {
		u64 page_size = BIT_ULL(mkey->map.page_shift), within = addr & (page_size - 1);

		*len = min_t(u64, *len, page_size - within);
		addr = mkey->pages[addr >> mkey->map.page_shift] + within;
	}
	return myna_dma_map(buf->owner->eng, addr, len, is_written(buf));
}

/* The next @len bytes, if they are one piece of a span. @len is not 0. NULL is no refusal. */
static __always_inline u8 *grant_piece(const struct myna_buf *buf, u32 len)
{
	struct span span;
	u32 reach = len;
	u8 *piece;

	piece = grant_span(buf, len, &span) ? span_piece(buf, &span, 0, &reach) : NULL;
	return reach == len ? piece : NULL;
}

/* Nothing reads the sink, so all owners can share it. */
static u8 *null_piece(bool write, u32 *len)
{
	static u8 zeroes[MYNA_MAX_MTU], sink[MYNA_MAX_MTU];

	*len = min_t(u32, *len, MYNA_MAX_MTU);
	return write ? sink : zeroes;
}

/* A position in a buffer */
struct cursor {
	const struct myna_buf *buf;
	struct grant grant;
	u32 granted;		/* bytes of @grant beyond the current piece */
	u32 skip;
	u32 avail;		/* at @ptr */
	u8 *ptr;
	u8 next_sge;
};

static __always_inline void cursor_init(struct cursor *cur, const struct myna_buf *buf, u32 len)
{
	*cur = (struct cursor){ .buf = buf, .skip = buf->offset, .ptr = buf->flat };
	if (buf->flat)
		cur->avail = buf->nsge ? min_t(u32, buf->head, len) : len;
}

/*
 * Move on to the next range, and have up to @len bytes of it granted. An indirect key may
 * grant fewer. The rest is then the next range, unless @skim says to count it as granted.
 */
static __always_inline int next_range(struct cursor *cur, u32 len, bool skim)
{
	revoke(&cur->grant);
	while (cur->next_sge < cur->buf->nsge) {
		const struct mlx5_wqe_data_seg *sge = &cur->buf->sge[cur->next_sge++];
		u32 size = be32_to_cpu(sge->byte_count);
		u64 addr = be64_to_cpu(sge->addr) + cur->skip;
		u32 wanted, granted;
		int cause;

		if (cur->skip >= size) {
			cur->skip -= size;
			continue;
		}
		wanted = min(size - cur->skip, len);
		granted = wanted;
		cause = grant(cur->buf, be32_to_cpu(sge->lkey), addr, &granted, &cur->grant);
		cur->granted = skim ? wanted : granted;
		if (unlikely(cur->granted < wanted)) {
			cur->next_sge--;
			cur->skip += granted;
		} else {
			cur->skip = 0;
		}
		return cause;
	}
	return MYNA_CAUSE_TOO_LONG;
}

/* Find the current on-demand page. A missing one is asked for with the rest of its SGE. */
static __always_inline int find_page(struct cursor *cur, bool write, u64 *page)
{
	const struct myna_mkey *mkey = cur->grant.region;
	const struct myna_buf *buf = cur->buf;
	u64 offset = cur->grant.offset, entry;
	u32 rest = cur->granted;

	entry = myna_walk(buf->owner->eng, mkey, offset >> mkey->map.page_shift);
	*page = entry & ~MYNA_MTT_FLAGS;
	if (likely(entry & (write ? MYNA_PTE_WRITE : MYNA_PTE_READ)))
		return 0;

	if (!cur->grant.outer) {
		const struct mlx5_wqe_data_seg *sge = &buf->sge[cur->next_sge - 1];

		rest = be64_to_cpu(sge->addr) + be32_to_cpu(sge->byte_count) -
		       (mkey->map.start - mkey->map.offset + offset);
	}
	return myna_page_missed(buf->owner, mkey, offset, rest, write);
}

/* Move on to the next contiguous piece of what is granted. */
static __always_inline int next_piece(struct cursor *cur)
{
	const struct myna_mkey *mkey = cur->grant.region;
	bool write = is_written(cur->buf);
	u64 addr = cur->grant.offset;

	cur->avail = cur->granted;
	if (unlikely(!mkey)) {
		cur->ptr = null_piece(write, &cur->avail);
		return 0;
	}
	if (MYNA_MEMIC_PAGES && unlikely(mkey->mode == MLX5_MKC_ACCESS_MODE_MEMIC)) {
		cur->ptr = mkey->memic->bytes + addr;
		return 0;
	}
	if (mkey->mode == MLX5_MKC_ACCESS_MODE_MTT) {
		u64 page_size = BIT_ULL(mkey->map.page_shift);
		u64 within = addr & (page_size - 1), page;
		int cause = 0;

		if (unlikely(mkey->on_demand))
			cause = find_page(cur, write, &page);
		else
			page = mkey->pages[addr >> mkey->map.page_shift];
		if (cause)
			return cause;

		addr = page + within;
		cur->avail = min_t(u64, cur->avail, page_size - within);
	}
	cur->ptr = myna_dma_map(cur->buf->owner->eng, addr, &cur->avail, write);
	cur->grant.offset += cur->avail;
	return likely(cur->ptr) ? 0 : MYNA_CAUSE_DMA;
}

static __always_inline int refill(struct cursor *cur, u32 len)
{
	int cause = (cur->granted ? 0 : next_range(cur, len, false)) ?: next_piece(cur);

	cur->granted -= cur->avail;
	return cause;
}

/*
 * Applications poll the end of a message, and may clear it at once. memmove()
 * stores in any order, and some bytes twice, so the end gets a store of its own.
 */
static __always_inline void copy_last(u8 *to, const u8 *from, u32 len)
{
	u32 tail = len >= 8 ? 8 : len >= 4 ? 4 : 1, head = len - tail;
	u64 end = tail == 8 ? get_unaligned((const u64 *)(from + head)) :
		  tail == 4 ? get_unaligned((const u32 *)(from + head)) : from[head];

	if (head)
		memmove(to, from, head);
	/* Pairs with the application's read barrier after it sees the last byte. */
	smp_wmb();
	if (tail == 8)
		put_unaligned(end, (u64 *)(to + head));
	else if (tail == 4)
		put_unaligned((u32)end, (u32 *)(to + head));
	else
		to[head] = end;
}

/* With a @crc, the bytes are summed as they are copied. The @last of keyed memory are special. */
static __always_inline void move(u8 *to, const u8 *from, u32 len, bool last, u32 *crc)
{
	if (crc)
		*crc = myna_crc32_copy(*crc, to, from, len);
	else if (last)
		copy_last(to, from, len);
	else
		memmove(to, from, len);
}

static noinline int copy_pieces(const struct myna_buf *dst, const struct myna_buf *src, u32 len,
				u32 *crc)
{
	struct cursor to, from;
	int cause = 0;

	cursor_init(&to, dst, len);
	cursor_init(&from, src, len);
	while (len) {
		u32 n;

		cause = from.avail ? 0 : refill(&from, len);
		if (cause) {
			cause |= MYNA_SOURCE_FAULT;
			break;
		}
		cause = to.avail ? 0 : refill(&to, len);
		if (cause)
			break;

		n = min(to.avail, from.avail);
		move(to.ptr, from.ptr, n, n == len && !dst->flat, crc);
		to.ptr += n;
		to.avail -= n;
		from.ptr += n;
		from.avail -= n;
		len -= n;
	}
	revoke(&to.grant);
	revoke(&from.grant);
	return cause;
}

static __always_inline int copy(const struct myna_buf *dst, const struct myna_buf *src, u32 len,
				u32 *crc)
{
	struct span source, target;

	if (unlikely(!grant_span(src, len, &source) || !grant_span(dst, len, &target)))
		return copy_pieces(dst, src, len, crc);

	for (u32 done = 0, n; done < len; done += n) {
		const u8 *from;
		u8 *to;

		n = len - done;
		from = span_piece(src, &source, done, &n);
		if (unlikely(!from))
			return MYNA_CAUSE_DMA | MYNA_SOURCE_FAULT;
		to = span_piece(dst, &target, done, &n);
		if (unlikely(!to))
			return MYNA_CAUSE_DMA;
		move(to, from, n, done + n == len && !dst->flat, crc);
	}
	return 0;
}

/**
 * myna_copy() - copy between two buffers, checking every key on the way
 * @dst: where to
 * @src: where from
 * @len: bytes
 *
 * A failed copy may have moved the bytes before the fault. The last word of keyed
 * memory is stored last. No key is held on return.
 *
 * Context: bottom halves off, under rcu_read_lock(). Any of the engine's locks may be held.
 * Return: 0, or an enum myna_cause or MYNA_PAGE_WAIT, plus MYNA_SOURCE_FAULT if that is
 * about @src.
 */
int myna_copy(const struct myna_buf *dst, const struct myna_buf *src, u32 len)
{
	struct walk_pair walks = walks_begin(dst, src);
	int cause = copy(dst, src, len, NULL);

	walks_end(walks);
	return cause;
}

/* As myna_copy(), to follow the @headers of a @packet, and add both parts to @crc. */
int myna_copy_summed(u8 *packet, u32 headers, const struct myna_buf *src, u32 len, u32 *crc)
{
	struct walk_pair walks = walks_begin(src, NULL);
	struct myna_buf dst = myna_buf_flat(packet + headers);
	int cause;

	/* After the walk's barrier, which would wait for this sum */
	*crc = myna_crc32(*crc, packet, headers);
	cause = copy(&dst, src, len, crc);
	walks_end(walks);
	return cause;
}

static noinline int check_ranges(const struct myna_buf *buf, u32 len)
{
	struct cursor cur;
	int cause = 0;

	cursor_init(&cur, buf, len);
	for (len -= cur.avail; len && !cause; len -= cur.granted)
		cause = next_range(&cur, len, true);
	revoke(&cur.grant);
	return cause;
}

/*
 * Whether the keys allow @len bytes to be copied, so that a request can fail before it acts.
 * Of an indirect key only the first entry is followed, since a range may span billions.
 */
int myna_check(const struct myna_buf *buf, u32 len)
{
	struct walk_pair walks = walks_begin(buf, NULL);
	u64 offset;
	int cause;

	cause = plain_region(buf, len, &offset) ? 0 : check_ranges(buf, len);
	walks_end(walks);
	return cause;
}

static noinline int check_pieces(const struct myna_buf *buf, u32 len)
{
	struct cursor cur;
	int cause = 0;

	cursor_init(&cur, buf, len);
	for (len -= cur.avail; len && !cause; len -= cur.avail)
		cause = refill(&cur, len);
	revoke(&cur.grant);
	return cause;
}

/* As myna_check(), and whether every page is present */
int myna_check_pages(const struct myna_buf *buf, u32 len)
{
	struct walk_pair walks = walks_begin(buf, NULL);
	int cause = len && grant_piece(buf, len) ? 0 : check_pieces(buf, len);

	walks_end(walks);
	return cause;
}

static u64 masked_result(u8 op, const struct myna_atomic *args, u64 old)
{
	u64 mask = args->swap_mask;

	if (op == MYNA_OP_MASKED_ADD || op == MYNA_OP_NARROW_ADD)
		/* With the top bit of each field left out, no carry crosses to the next. */
		return ((old & ~mask) + (args->swap_add & ~mask)) ^ ((old ^ args->swap_add) & mask);
	if ((old ^ args->compare) & args->compare_mask)
		return old;
	return (old & ~mask) | (args->swap_add & mask);
}

static u64 apply(atomic64_t *word, u8 op, const struct myna_atomic *args)
{
	s64 old;

	if (op == IB_OPCODE_FETCH_ADD)
		return atomic64_fetch_add(args->swap_add, word);
	if (op == IB_OPCODE_COMPARE_SWAP)
		return atomic64_cmpxchg(word, args->compare, args->swap_add);

	old = atomic64_read(word);
	while (!atomic64_try_cmpxchg(word, &old, masked_result(op, args, old)))
		;
	return old;
}

static u32 apply_narrow(atomic_t *word, u8 op, const struct myna_atomic *args)
{
	u32 old;

	do {
		old = atomic_read(word);
	} while (atomic_cmpxchg(word, old, masked_result(op, args, old)) != old);
	return old;
}

/* @word has @avail contiguous bytes. */
static __always_inline int apply_at(u8 *word, u32 avail, u8 op, const struct myna_atomic *args,
				    u64 *original)
{
	u32 size = myna_atomic_size(op);

	/* A key's addresses need not be aligned as its memory is. */
	if (avail != size || !IS_ALIGNED((uintptr_t)word, size))
		return MYNA_CAUSE_MISALIGNED;

	*original = size == sizeof(u64) ? apply((atomic64_t *)word, op, args) :
					  apply_narrow((atomic_t *)word, op, args);
	return 0;
}

static noinline int apply_by_cursor(const struct myna_buf *buf, u8 op,
				    const struct myna_atomic *args, u64 *original)
{
	u32 size = myna_atomic_size(op);
	struct cursor cur;
	int cause;

	cursor_init(&cur, buf, size);
	cause = refill(&cur, size) ?: apply_at(cur.ptr, cur.avail, op, args, original);
	revoke(&cur.grant);
	return cause;
}

int myna_atomic_apply(const struct myna_buf *buf, u8 op, const struct myna_atomic *args,
		      u64 *original)
{
	struct walk_pair walks = walks_begin(buf, NULL);
	u32 size = myna_atomic_size(op);
	u8 *word = grant_piece(buf, size);
	int cause;

	cause = word ? apply_at(word, size, op, args, original) :
		       apply_by_cursor(buf, op, args, original);
	walks_end(walks);
	return cause;
}
