// SPDX-License-Identifier: GPL-2.0
/* A dma-buf's memory for a software adapter, which has no DMA device to attach it to. */
#include <linux/dma-buf.h>
#include <linux/module.h>
#include <linux/vmalloc.h>
#include "myna_ib.h"

MODULE_INFO(import_ns, "DMA_BUF");

struct myna_ib_dmabuf {
	struct dma_buf *dmabuf;
	struct iosys_map map;
};

void myna_dmabuf_release(struct myna_ib_dmabuf *mapped)
{
	if (iosys_map_is_set(&mapped->map))
		myna_dma_buf_vunmap(mapped->dmabuf, &mapped->map);
	dma_buf_put(mapped->dmabuf);
	kfree(mapped);
}

/* The udmabuf of Linux 6.12 maps every part of a huge page as its first small page. */
static bool maps_only_heads(const struct myna_ib_dmabuf *mapped)
{
	const void *start = mapped->map.vaddr;

	if (strcmp(mapped->dmabuf->exp_name, "udmabuf"))
		return false;

	for (size_t at = 0; at < mapped->dmabuf->size; at += PAGE_SIZE) {
		struct page *page = vmalloc_to_page(start + at);

		if (PageHead(page) && (at + PAGE_SIZE >= mapped->dmabuf->size ||
				       vmalloc_to_page(start + at + PAGE_SIZE) != page + 1))
			return true;
	}
	return false;
}

static int map(struct myna_ib_dmabuf *mapped, u64 offset, u64 length, int access)
{
	struct dma_buf *dmabuf = mapped->dmabuf;

	if (!length || offset > dmabuf->size || length > dmabuf->size - offset)
		return -EINVAL;
	if (ib_access_writable(access) && !(dmabuf->file->f_mode & FMODE_WRITE))
		return -EACCES;
	if (!dmabuf->ops->vmap)
		return -EOPNOTSUPP;

	return myna_dma_buf_vmap(dmabuf, &mapped->map) ?:
	       mapped->map.is_iomem || maps_only_heads(mapped) ? -EOPNOTSUPP : 0;
}

/**
 * myna_dmabuf_map() - map a dma-buf into the kernel, and list the pages of a part of it
 * @fd: the dma-buf
 * @offset: where the part starts
 * @length: its bytes
 * @access: IB_ACCESS_*
 * @list: is empty. Its pages array is for kvfree(), as the pages remain the exporter's.
 *
 * Return: the mapping, for myna_dmabuf_release(), or an error pointer.
 */
struct myna_ib_dmabuf *myna_dmabuf_map(int fd, u64 offset, u64 length, int access,
				       struct myna_ib_buf *list)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);
	struct myna_ib_dmabuf *mapped;
	int err;

	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);

	mapped = kzalloc(sizeof(*mapped), GFP_KERNEL_ACCOUNT);
	if (!mapped) {
		dma_buf_put(dmabuf);
		return ERR_PTR(-ENOMEM);
	}

	mapped->dmabuf = dmabuf;
	err = map(mapped, offset, length, access);
	if (!err) {
		list->page_shift = PAGE_SHIFT;
		list->npages = DIV_ROUND_UP(offset_in_page(offset) + length, PAGE_SIZE);
		list->pages = kvcalloc(list->npages, sizeof(*list->pages), GFP_KERNEL_ACCOUNT);
	}
	if (!list->pages) {
		myna_dmabuf_release(mapped);
		return ERR_PTR(err ?: -ENOMEM);
	}

	for (size_t i = 0; i < list->npages; i++)
		list->pages[i].dma = (uintptr_t)mapped->map.vaddr + (offset & PAGE_MASK) +
				     i * PAGE_SIZE;
	return mapped;
}
