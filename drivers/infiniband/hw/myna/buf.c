// SPDX-License-Identifier: GPL-2.0
/* Memory for the adapter, pinned from a user or allocated here. Releasing twice is harmless. */
#include "myna_ib.h"

#define PAGE_SIZES	GENMASK(30, PAGE_SHIFT)
#define RECORD_SIZE	(2 * sizeof(__be32))

/* After a failure too, the caller releases @buf. */
int myna_buf_alloc(struct myna_ib_dev *dev, struct myna_ib_buf *buf, size_t size)
{
	size_t count = DIV_ROUND_UP(size, PAGE_SIZE);

	buf->page_shift = PAGE_SHIFT;
	buf->pages = kvcalloc(count, sizeof(*buf->pages), GFP_KERNEL_ACCOUNT);
	if (!buf->pages)
		return -ENOMEM;

	for (buf->npages = 0; buf->npages < count; buf->npages++) {
		struct myna_ib_page *page = &buf->pages[buf->npages];

		page->cpu = dev->bus->ops->alloc(dev->bus, PAGE_SIZE, &page->dma);
		if (!page->cpu)
			return -ENOMEM;
	}
	return 0;
}

/* The pages are as large as they can be while the first byte lies at @iova modulo their size. */
int myna_buf_adopt(struct myna_ib_buf *buf, struct ib_umem *umem, u64 iova)
{
	unsigned long page_size = ib_umem_find_best_pgsz(umem, PAGE_SIZES, iova);

	if (!page_size) {
		ib_umem_release(umem);
		return -EINVAL;
	}

	buf->umem = umem;
	buf->page_shift = ilog2(page_size);
	buf->npages = ib_umem_num_dma_blocks(umem, page_size);
	return 0;
}

int myna_buf_pin(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, u64 size, u64 iova,
		 int access)
{
	struct ib_umem *umem = myna_umem_get(&dev->ibdev, addr, size, access);

	return PTR_ERR_OR_ZERO(umem) ?: myna_buf_adopt(buf, umem, iova);
}

/*
 * A ring must start on a multiple of @align. If that is not the start of a
 * page, the ring is listed in pages of PAGE_SIZE. The adapter may write to any
 * ring, whatever the page's protection, so it is pinned writable.
 */
int myna_buf_pin_ring(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, size_t size,
		      u32 align)
{
	int err;

	if (!IS_ALIGNED(addr, align))
		return -EINVAL;

	err = myna_buf_pin(dev, buf, addr, size, addr, IB_ACCESS_LOCAL_WRITE);
	if (!err && !IS_ALIGNED(addr, BIT(buf->page_shift))) {
		buf->page_shift = max_t(u8, __ffs64(addr), PAGE_SHIFT);
		buf->npages = ib_umem_num_dma_blocks(buf->umem, BIT(buf->page_shift));
	}
	return err;
}

/* Write each page's DMA address, with @flags in its low bits. */
void myna_buf_list_pages(const struct myna_ib_buf *buf, __be64 *list, u64 flags)
{
	struct ib_block_iter iter;
	size_t i = 0;

	if (buf->umem) {
		rdma_umem_for_each_dma_block(buf->umem, &iter, BIT(buf->page_shift))
			list[i++] = cpu_to_be64(rdma_block_iter_dma_address(&iter) | flags);
		return;
	}

	for (; i < buf->npages; i++)
		list[i] = cpu_to_be64(buf->pages[i].dma | flags);
}

void myna_buf_release(struct myna_ib_dev *dev, struct myna_ib_buf *buf)
{
	for (size_t i = 0; buf->pages && i < buf->npages; i++)
		dev->bus->ops->free(dev->bus, PAGE_SIZE, buf->pages[i].cpu, buf->pages[i].dma);
	kvfree(buf->pages);
	ib_umem_release(buf->umem);
	*buf = (struct myna_ib_buf){};
}

int myna_record_alloc(struct myna_ib_dev *dev, struct myna_ib_record *record)
{
	record->cpu = dev->bus->ops->alloc(dev->bus, RECORD_SIZE, &record->dma);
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

void myna_record_release(struct myna_ib_dev *dev, struct myna_ib_record *record)
{
	if (record->cpu)
		dev->bus->ops->free(dev->bus, RECORD_SIZE, record->cpu, record->dma);
	ib_umem_release(record->umem);
	*record = (struct myna_ib_record){};
}
