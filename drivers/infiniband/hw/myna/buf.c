// SPDX-License-Identifier: GPL-2.0
/* Memory for the adapter, pinned from a user or allocated here. An empty one can be released. */
#include <linux/vmalloc.h>
#include "myna_ib.h"

#define PAGE_SIZES	GENMASK(30, PAGE_SHIFT)
#define RECORD_SIZE	(2 * sizeof(__be32))

int myna_buf_alloc(struct myna_ib_buf *buf, size_t size)
{
	buf->npages = DIV_ROUND_UP(size, PAGE_SIZE);
	buf->page_shift = PAGE_SHIFT;
	buf->cpu = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	return buf->cpu ? 0 : -ENOMEM;
}

/* The first byte lies at @addr modulo the page size in the first page. */
int myna_buf_pin(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, u64 size, int access)
{
	unsigned long page_size;
	struct ib_umem *umem;

	umem = myna_umem_get(&dev->ibdev, addr, size, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	page_size = ib_umem_find_best_pgsz(umem, PAGE_SIZES, addr);
	if (!page_size) {
		ib_umem_release(umem);
		return -EINVAL;
	}

	buf->umem = umem;
	buf->page_shift = ilog2(page_size);
	buf->npages = ib_umem_num_dma_blocks(umem, page_size);
	return 0;
}

/*
 * A ring must start on a multiple of @align. If that is not the start of a
 * page, it is listed in pages of PAGE_SIZE. The adapter ignores page
 * protection, so it is pinned writable.
 */
int myna_buf_pin_ring(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, size_t size,
		      u32 align)
{
	int err;

	if (!IS_ALIGNED(addr, align))
		return -EINVAL;

	err = myna_buf_pin(dev, buf, addr, size, IB_ACCESS_LOCAL_WRITE);
	if (!err && !IS_ALIGNED(addr, BIT(buf->page_shift))) {
		buf->page_shift = max_t(u8, __ffs64(addr), PAGE_SHIFT);
		buf->npages = ib_umem_num_dma_blocks(buf->umem, BIT(buf->page_shift));
	}
	return err;
}

void myna_buf_list_pages(const struct myna_ib_buf *buf, __be64 *list)
{
	struct ib_block_iter iter;
	size_t i = 0;

	if (buf->umem) {
		rdma_umem_for_each_dma_block(buf->umem, &iter, BIT(buf->page_shift))
			list[i++] = cpu_to_be64(rdma_block_iter_dma_address(&iter));
		return;
	}

	for (; i < buf->npages; i++) {
		struct page *page = vmalloc_to_page(buf->cpu + i * PAGE_SIZE);

		list[i] = cpu_to_be64(myna_dma_addr(page_address(page)));
	}
}

void myna_buf_release(struct myna_ib_buf *buf)
{
	ib_umem_release(buf->umem);
	vfree(buf->cpu);
	*buf = (struct myna_ib_buf){};
}

/* It has a cache line to itself, as the adapter polls it. */
int myna_record_alloc(struct myna_ib_record *record)
{
	record->cpu = kzalloc(SMP_CACHE_BYTES, GFP_KERNEL);
	record->dma = myna_dma_addr(record->cpu);
	return record->cpu ? 0 : -ENOMEM;
}

int myna_record_pin(struct myna_ib_dev *dev, struct myna_ib_record *record, u64 addr)
{
	struct ib_umem *umem;

	if (!IS_ALIGNED(addr, RECORD_SIZE))
		return -EINVAL;

	umem = myna_umem_get(&dev->ibdev, addr, RECORD_SIZE, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	record->umem = umem;
	record->dma = sg_dma_address(umem->sgt_append.sgt.sgl) + ib_umem_offset(umem);
	return 0;
}

void myna_record_release(struct myna_ib_record *record)
{
	ib_umem_release(record->umem);
	kfree(record->cpu);
	*record = (struct myna_ib_record){};
}
