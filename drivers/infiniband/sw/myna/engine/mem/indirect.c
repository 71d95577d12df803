// SPDX-License-Identifier: GPL-2.0
/*
 * Loading the entries of indirect keys, which join ranges of other keys into one.
 *
 * A KLM list gives each range's length, and a KSM list's ranges all have the key's page
 * size. A repeat block interleaves its ranges, by going through them many times. The
 * other keys are checked at each access and not before: they can change at any moment,
 * and a KSM list's last range usually overhangs its region.
 */
#include "mem.h"

static const struct myna_repeat_block *repeat_block(const struct myna_mkey *mkey,
						    const struct mlx5_klm *list)
{
	const struct myna_repeat_block *block = (const void *)list;
	bool repeats = block->op == cpu_to_be32(MYNA_REPEAT_OP);

	return repeats && mkey->mode == MLX5_MKC_ACCESS_MODE_KLMS ? block : NULL;
}

/* Whether a list of @count octwords, at least one, suits a key that is to have @map */
bool myna_entries_valid(const struct myna_mkey *mkey, const struct myna_mapping *map,
			const struct mlx5_klm *list, u32 count)
{
	const struct myna_repeat_block *block = repeat_block(mkey, list);

	if (mkey->mode == MLX5_MKC_ACCESS_MODE_KSM &&
	    (map->page_shift < MLX5_ADAPTER_PAGE_SHIFT || map->page_shift > 31))
		return false;
	if (block)
		return be16_to_cpu(block->num_entries) <= min(count - 1, mkey->max_entries);
	return count <= ALIGN(mkey->max_entries, MLX5_SEND_WQE_BB / sizeof(*list));
}

static void append(struct myna_mkey *mkey, const struct mlx5_klm *klm, u64 len, u32 stride)
{
	struct myna_entry *entry = &mkey->entries[mkey->num_entries];

	*entry = (struct myna_entry){
		.end = (mkey->num_entries ? entry[-1].end : 0) + len,
		.addr = be64_to_cpu(klm->va),
		.key = be32_to_cpu(klm->key),
		.stride = stride,
	};
	mkey->num_entries++;
}

/* Give a closed key the entries of a valid list, which may be padded beyond the key's room. */
void myna_entries_load(struct myna_mkey *mkey, const struct mlx5_klm *list, u32 count)
{
	const struct myna_repeat_block *block = repeat_block(mkey, list);

	count = block ? be16_to_cpu(block->num_entries) : min(count, mkey->max_entries);
	mkey->repetitions = block ? be32_to_cpu(block->repeat_count) : 1;
	mkey->num_entries = 0;
	for (u32 i = 0; i < count; i++) {
		/* A block's entries have their keys and addresses where KLMs do. */
		if (block)
			append(mkey, &list[i + 1], be16_to_cpu(block->entries[i].byte_count),
			       be16_to_cpu(block->entries[i].stride));
		else if (mkey->mode == MLX5_MKC_ACCESS_MODE_KSM)
			append(mkey, &list[i], BIT_ULL(mkey->map.page_shift), 0);
		else
			append(mkey, &list[i], be32_to_cpu(list[i].bcount), 0);
	}
}

/* As myna_entries_load(), for KLMs in the memory that @list names. Returns 0 or a cause. */
int myna_entries_fetch(struct myna_mkey *mkey, const struct myna_owner *owner,
		       const struct mlx5_wqe_data_seg *list, u32 count)
{
	struct mlx5_klm klm;
	struct myna_buf to = myna_buf_flat(&klm), from;

	mkey->repetitions = 1;
	mkey->num_entries = 0;
	for (u32 i = 0; i < min(count, mkey->max_entries); i++) {
		int cause;

		from = myna_buf_keyed(owner, list, 1, i * sizeof(klm), MLX5_PERM_LOCAL_READ);
		cause = myna_copy(&to, &from, sizeof(klm));
		if (cause)
			return cause & ~MYNA_SOURCE_FAULT;
		append(mkey, &klm, be32_to_cpu(klm.bcount), 0);
	}
	return 0;
}
