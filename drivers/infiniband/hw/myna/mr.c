// SPDX-License-Identifier: GPL-2.0
/* Memory regions and windows: each is a key in the adapter. */
#include <linux/random.h>
#include "verbs.h"

#define WINDOW_OCTWORDS	4	/* the shortest list that an indirect key can have */
/* The command for a region of up to this many pages is built on the stack. 64 KiB can span 17. */
#define FEW_PAGES	18

/**
 * struct region - what a key over pages is to grant
 * @pd: its protection domain
 * @buf: the pages
 * @first_byte: an address with the first byte's offset in the first page
 * @start: the address under which the first byte is accessed
 * @length: in bytes
 * @access: IB_ACCESS_*
 */
struct region {
	struct ib_pd *pd;
	const struct myna_ib_buf *buf;
	u64 first_byte;
	u64 start;
	u64 length;
	int access;
};

static void *start_key(void *in, struct ib_pd *pd, u8 mode, int access)
{
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_MKEY, 0, 0);
	MLX5_SET(mkc, mkc, pd, to_myna_pd(pd)->pdn);
	MLX5_SET(mkc, mkc, qpn, MYNA_24BIT);
	MLX5_SET(mkc, mkc, access_mode_1_0, mode);
	MLX5_SET(mkc, mkc, access_mode_4_2, mode >> 2);
	/* A guess at a key is then most likely wrong, even once its index is in use again. */
	MLX5_SET(mkc, mkc, mkey_7_0, get_random_u32() & U8_MAX);
	MLX5_SET(mkc, mkc, lr, 1);
	MLX5_SET(mkc, mkc, lw, !!(access & IB_ACCESS_LOCAL_WRITE));
	MLX5_SET(mkc, mkc, rr, !!(access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(mkc, mkc, rw, !!(access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(mkc, mkc, a, !!(access & IB_ACCESS_REMOTE_ATOMIC));
	if (to_myna_dev(pd->device)->caps.relaxed_write)
		MLX5_SET(mkc, mkc, relaxed_ordering_write, !!(access & IB_ACCESS_RELAXED_ORDERING));
	return mkc;
}

static int create_key(struct ib_pd *pd, void *in, u32 inlen, const void *mkc, u32 *key)
{
	u32 index;
	int err;

	err = myna_cmd_run(to_myna_dev(pd->device), in, inlen, &index);
	if (!err)
		WRITE_ONCE(*key, index << 8 | MLX5_GET(mkc, mkc, mkey_7_0));
	return err;
}

static bool destroy_key(struct ib_device *ibdev, u32 key)
{
	return myna_cmd_destroy(to_myna_dev(ibdev), MLX5_CMD_OP_DESTROY_MKEY, key >> 8);
}

/* Bring the device's count up to date with the pages that @mr has now. */
static void count_pages(struct myna_ib_mr *mr)
{
	size_t pages = mr->buf.umem ? ib_umem_num_pages(mr->buf.umem) : 0;

	atomic_long_add(pages - mr->counted, &to_myna_dev(mr->ibmr.device)->region_pages);
	mr->counted = pages;
}

/* Fill in a create_mkey_in, whose page list is already there. Returns its context. */
static void *describe_region(const struct region *region, void *in)
{
	const struct myna_ib_buf *buf = region->buf;
	u32 octwords = DIV_ROUND_UP(buf->npages, 2);
	void *mkc;

	mkc = start_key(in, region->pd, MLX5_MKC_ACCESS_MODE_MTT, region->access);
	MLX5_SET(mkc, mkc, umr_en, !(region->access & IB_ACCESS_ON_DEMAND));
	MLX5_SET64(mkc, mkc, start_addr, region->start);
	if (region->length == U64_MAX)
		MLX5_SET(mkc, mkc, length64, 1);
	else
		MLX5_SET64(mkc, mkc, len, region->length);
	MLX5_SET(mkc, mkc, log_page_size, buf->page_shift);
	MLX5_SET(mkc, mkc, translations_octword_size, octwords);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	if (to_myna_dev(region->pd->device)->caps.page_rights) {
		MLX5_SET(create_mkey_in, in, pg_access, 1);
		myna_buf_list_pages(buf, MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt),
				    MLX5_EN_RD | MLX5_EN_WR);
	}
	return mkc;
}

/*
 * Give @mr a key for @region. With the vendor commands, a key that @mr already has
 * takes on the new meaning and keeps its value. Otherwise that key is left as it is.
 */
static int create_region(struct myna_ib_mr *mr, const struct region *region)
{
	u32 first_byte = region->first_byte & (BIT(region->buf->page_shift) - 1);
	bool vendor = to_myna_dev(region->pd->device)->caps.vendor;
	size_t prefix = vendor ? MLX5_BYTE_OFF(myna_create_mkey_in, base) : 0;
	u64 small[MLX5_ST_SZ_QW(myna_create_mkey_in) + FEW_PAGES] = {};
	u32 inlen = prefix + MLX5_ST_SZ_BYTES(create_mkey_in);
	u32 old_key = mr->ibmr.lkey;
	void *in = small, *mkc;
	int err;

	if (region->length && region->start + region->length - 1 < region->start)
		return -EINVAL;
	if (!vendor && first_byte != (region->start & (BIT(region->buf->page_shift) - 1)))
		return -EOPNOTSUPP;

	if (region->buf->npages <= FEW_PAGES) {
		myna_cmd_header(in, MYNA_CMD_OP_CREATE_MKEY, 0, 0);
		myna_buf_list_pages(region->buf, in + inlen, 0);
		inlen += region->buf->npages * sizeof(__be64);
	} else {
		in = myna_cmd_alloc_in(MYNA_CMD_OP_CREATE_MKEY, inlen, region->buf, &inlen);
		if (!in)
			return -ENOMEM;
	}

	inlen += region->buf->npages % 2 * sizeof(__be64);
	mkc = describe_region(region, in + prefix);
	if (vendor) {
		MLX5_SET(myna_create_mkey_in, in, first_byte_offset, first_byte);
		MLX5_SET(myna_create_mkey_in, in, bind_enable,
			 !!(region->access & IB_ACCESS_MW_BIND));
		MLX5_SET(myna_create_mkey_in, in, on_demand,
			 !!(region->access & IB_ACCESS_ON_DEMAND));
	}
	if (vendor && old_key) {
		myna_cmd_header(in, MYNA_CMD_OP_CREATE_MKEY, MYNA_MKEY_OPMOD_REPLACE, old_key >> 8);
		MLX5_SET(mkc, mkc, mkey_7_0, old_key & U8_MAX);
	}

	err = create_key(region->pd, in, inlen, mkc, &mr->ibmr.lkey);
	if (in != small)
		kvfree(in);
	if (!err) {
		mr->access = region->access;
		mr->first_byte = first_byte;
	}
	return err;
}

/* The adapter reads the list in units of 64 bytes, and each must be aligned to its size. */
static size_t list_size(const struct myna_ib_mr *mr)
{
	return roundup_pow_of_two(max_t(size_t, mr->max_pages * sizeof(*mr->pages),
					MYNA_INLINE_LIST));
}

static void free_mr(struct myna_ib_mr *mr)
{
	struct ib_device *ibdev = mr->ibmr.device;

	if (mr->pages)
		ib_dma_unmap_single(ibdev, mr->pages_dma, list_size(mr), DMA_TO_DEVICE);
	if (MYNA_HAS_ODP && mr->odp)
		myna_odp_detach(mr->odp);
	if (mr->dmabuf)
		myna_dmabuf_release(mr->dmabuf);
	myna_buf_release(to_myna_dev(ibdev), &mr->buf);
	atomic_long_sub(mr->counted, &to_myna_dev(ibdev)->region_pages);
	kfree(mr->pages);
	kfree(mr);
}

static struct myna_ib_mr *new_mr(struct ib_pd *pd, enum myna_ib_mr_kind kind)
{
	struct myna_ib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);

	if (mr) {
		mr->ibmr.device = pd->device;
		mr->kind = kind;
	}
	return mr;
}

/* The end of each way to make a region: it has its lkey, unless @err says why not. */
static struct ib_mr *finish_mr(struct myna_ib_mr *mr, int err)
{
	if (err) {
		free_mr(mr);
		return ERR_PTR(err);
	}

	count_pages(mr);
	mr->ibmr.rkey = mr->ibmr.lkey;
	return &mr->ibmr;
}

/* This key reaches all of the kernel's memory, so no peer may have it. */
struct ib_mr *myna_get_dma_mr(struct ib_pd *pd, int access)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	struct myna_ib_mr *mr;
	void *mkc;

	if (access & MYNA_REMOTE_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);

	mr = new_mr(pd, MYNA_IB_MR_DMA);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	/* Kernel consumers wait for a completion, and never for the last byte of the data. */
	mkc = start_key(in, pd, MLX5_MKC_ACCESS_MODE_PA, access | IB_ACCESS_RELAXED_ORDERING);
	MLX5_SET(mkc, mkc, length64, 1);
	return finish_mr(mr, create_key(pd, in, sizeof(in), mkc, &mr->ibmr.lkey));
}

/* Without the vendor commands, a page offset must be the same in @region's start as in memory. */
static int pin_region(struct myna_ib_buf *buf, u64 addr, struct region *region)
{
	struct myna_ib_dev *dev = to_myna_dev(region->pd->device);
	bool like_start = !dev->caps.vendor && offset_in_page(addr ^ region->start) == 0;

	region->buf = buf;
	region->first_byte = like_start ? region->start : addr;
	/* A region may be empty, but ib_core cannot pin nothing. */
	return myna_buf_pin(dev, buf, addr, region->length ?: 1, region->first_byte,
			    region->access);
}

/* With address 0 and the greatest length, the region is implicit: all of the process's memory. */
static int create_on_demand(struct myna_ib_mr *mr, u64 addr, struct region *region)
{
	static const struct myna_ib_buf no_pages = { .page_shift = PAGE_SHIFT };
	int err;

	if (!MYNA_HAS_ODP || !to_myna_dev(region->pd->device)->caps.on_demand)
		return -EOPNOTSUPP;

	region->buf = &no_pages;
	region->first_byte = addr;
	err = create_region(mr, region);
	if (err)
		return err;

	err = myna_odp_attach(mr, region->pd, addr, region->start, region->length);
	if (err)
		destroy_key(region->pd->device, mr->ibmr.lkey);
	return err;
}

struct ib_mr *myna_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
			       MYNA_DMAH_PARAM struct ib_udata *udata)
{
	struct region region = {
		.pd = pd,
		.start = access & IB_ZERO_BASED ? 0 : iova,
		.length = length,
		.access = access,
	};
	struct myna_ib_mr *mr = new_mr(pd, MYNA_IB_MR_USER);

	if (!mr)
		return ERR_PTR(-ENOMEM);

	if (access & IB_ACCESS_ON_DEMAND)
		return finish_mr(mr, create_on_demand(mr, start, &region));
	return finish_mr(mr, pin_region(&mr->buf, start, &region) ?: create_region(mr, &region));
}

/* The exporter cannot move the memory while the region lasts. */
struct ib_mr *myna_reg_dmabuf_mr(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				 int access, MYNA_DMAH_PARAM MYNA_DMABUF_CALLER)
{
	struct region region = {
		.pd = pd, .first_byte = iova, .start = iova, .length = length, .access = access,
	};
	struct myna_ib_mr *mr = new_mr(pd, MYNA_IB_MR_USER);
	struct myna_ib_dmabuf *mapped;
	struct ib_umem_dmabuf *pinned;
	struct myna_ib_buf list = {};
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->ibmr.iova = iova;
	mr->ibmr.length = length;
	if (!ib_uses_virt_dma(pd->device)) {
		pinned = ib_umem_dmabuf_get_pinned(pd->device, offset, length, fd, access);
		region.buf = &mr->buf;
		err = PTR_ERR_OR_ZERO(pinned) ?: myna_buf_adopt(&mr->buf, &pinned->umem, iova);
		return finish_mr(mr, err ?: create_region(mr, &region));
	}

	mapped = myna_dmabuf_map(fd, offset, length, access, &list);
	if (IS_ERR(mapped))
		return finish_mr(mr, PTR_ERR(mapped));

	mr->dmabuf = mapped;
	region.buf = &list;
	err = create_region(mr, &region);
	kvfree(list.pages);
	return finish_mr(mr, err);
}

/* Returns -EBUSY, and changes nothing, while a window is bound. */
static int end_key(struct myna_ib_mr *mr)
{
	struct myna_ib_dev *dev = to_myna_dev(mr->ibmr.device);
	u32 in[MLX5_ST_SZ_DW(destroy_mkey_in)] = {};
	int err;

	if (mr->keyless)
		return 0;

	myna_cmd_header(in, MLX5_CMD_OP_DESTROY_MKEY, 0, mr->ibmr.lkey >> 8);
	err = MYNA_HAS_ODP && mr->odp ? myna_odp_destroy_key(mr->odp, in, sizeof(in)) :
					myna_cmd_teardown(dev, in, sizeof(in));
	if (err == -EBUSY && mr->access & IB_ACCESS_MW_BIND)
		return err;

	mr->stuck |= !myna_cmd_released(dev, in, err);
	mr->keyless = true;
	return 0;
}

/* To or from on-demand paging, or within it: ib_core puts a new MR in the old one's place. */
static struct ib_mr *register_anew(struct myna_ib_mr *mr, bool moves, u64 addr,
				   const struct region *region)
{
	struct ib_umem *umem = mr->buf.umem;
	struct ib_mr *fresh;

	if (!moves && umem) {
		addr = umem->address;
		if (umem->owning_mm != current->mm)
			return ERR_PTR(-EINVAL);
	} else if (!moves && (!MYNA_HAS_ODP || myna_odp_address(mr->odp, &addr))) {
		return ERR_PTR(-EINVAL);
	}

	fresh = myna_reg_user_mr(region->pd, addr, region->length, region->start, region->access,
				 MYNA_NO_DMAH NULL);
	if (IS_ERR(fresh))
		return fresh;

	/* ib_core would ignore a refusal to destroy the old MR, whose key would stay valid. */
	if (end_key(mr)) {
		myna_dereg_mr(fresh, NULL);
		return ERR_PTR(-EBUSY);
	}
	fresh->iova = region->start;
	fresh->length = region->length;
	return fresh;
}

/* Whether a UMR WQE can take a key from the access flags @from to @to */
static bool umr_can_change(const struct myna_ib_dev *dev, int from, int to)
{
	int fixed = IB_ZERO_BASED | IB_ACCESS_RELAXED_ORDERING |
		    (dev->caps.umr_atomic ? 0 : IB_ACCESS_REMOTE_ATOMIC);

	return !((from ^ to) & fixed);
}

/*
 * A refusal changes nothing. An on-demand region gets a new key. Without the vendor
 * commands, so does a region that changes its pages.
 */
struct ib_mr *myna_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				 int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct myna_ib_dev *dev = to_myna_dev(ibmr->device);
	struct myna_ib_mr *mr = to_myna_mr(ibmr);
	bool moves = flags & IB_MR_REREG_TRANS;
	struct ib_umem *umem = mr->buf.umem;
	struct myna_ib_buf fresh = {};
	u32 old_key = ibmr->lkey;
	struct region region = {
		.pd = pd,
		.buf = &mr->buf,
		.first_byte = mr->first_byte,
		.length = moves ? length : ibmr->length,
		.access = flags & IB_MR_REREG_ACCESS ? access : mr->access,
	};
	int err = 0;

	if (!(region.access & IB_ZERO_BASED))
		region.start = moves ? iova : ibmr->iova;
	if (mr->dmabuf || (umem && umem->is_dmabuf))
		return ERR_PTR(-EOPNOTSUPP);
	if (mr->odp || region.access & IB_ACCESS_ON_DEMAND)
		return register_anew(mr, moves, start, &region);
	if (moves || (ib_access_writable(region.access) && !umem->writable)) {
		/* The old address means nothing in a process that imported the region. */
		if (!moves && umem->owning_mm != current->mm)
			return ERR_PTR(-EINVAL);
		err = pin_region(&fresh, moves ? start : umem->address, &region);
	} else if (!dev->caps.vendor && umr_can_change(dev, mr->access, region.access)) {
		err = myna_change_rights(ibmr, pd, region.access);
		if (!err)
			mr->access = region.access;
		return ERR_PTR(err);
	}
	if (!err)
		err = create_region(mr, &region);
	if (!err && fresh.umem) {
		swap(mr->buf, fresh);
		count_pages(mr);
		if (mr->stuck)
			fresh = (struct myna_ib_buf){};
	}
	if (!err && ibmr->lkey != old_key) {
		ibmr->rkey = ibmr->lkey;
		/* The old key's pages must then stay pinned for good. */
		if (!destroy_key(ibmr->device, old_key)) {
			mr->stuck |= !fresh.umem;
			return NULL;
		}
	}
	myna_buf_release(dev, &fresh);
	return ERR_PTR(err);
}

/* Such a key is zero-based, and its context says where in the BAR it starts. */
static int create_memic_key(struct myna_ib_mr *mr, const struct region *region, u64 addr)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	void *mkc;

	if (region->access & ~(IB_ZERO_BASED | IB_ACCESS_LOCAL_WRITE | MYNA_REMOTE_ACCESS))
		return -EINVAL;

	mkc = start_key(in, region->pd, MLX5_MKC_ACCESS_MODE_MEMIC, region->access);
	MLX5_SET64(mkc, mkc, start_addr, addr);
	MLX5_SET64(mkc, mkc, len, region->length);
	mr->access = region->access;
	return create_key(region->pd, in, sizeof(in), mkc, &mr->ibmr.lkey);
}

struct ib_mr *myna_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm, struct ib_dm_mr_attr *attr,
			     struct uverbs_attr_bundle *attrs)
{
	const struct myna_ib_memic *memic = &to_myna_dm(ibdm)->mapping->memic;
	struct myna_ib_buf part = to_myna_dm(ibdm)->mapping->buf;
	struct region region = {
		.pd = pd,
		.buf = &part,
		.first_byte = attr->offset,
		.length = attr->length,
		.access = attr->access_flags,
	};
	struct myna_ib_mr *mr;

	if (attr->access_flags & IB_ACCESS_ON_DEMAND || attr->offset > ibdm->length ||
	    attr->length > ibdm->length - attr->offset)
		return ERR_PTR(-EINVAL);

	mr = new_mr(pd, MYNA_IB_MR_USER);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->ibmr.length = attr->length;
	if (memic->size)
		return finish_mr(mr, create_memic_key(mr, &region, memic->addr + attr->offset));

	part.pages += attr->offset >> PAGE_SHIFT;
	part.npages = DIV_ROUND_UP(offset_in_page(attr->offset) + attr->length, PAGE_SIZE);
	return finish_mr(mr, create_region(mr, &region));
}

static int alloc_list(struct myna_ib_mr *mr)
{
	struct ib_device *ibdev = mr->ibmr.device;
	__be64 *pages = kzalloc(list_size(mr), GFP_KERNEL);

	if (!pages)
		return -ENOMEM;

	mr->pages_dma = ib_dma_map_single(ibdev, pages, list_size(mr), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, mr->pages_dma)) {
		kfree(pages);
		return -ENOMEM;
	}
	mr->pages = pages;
	return 0;
}

struct ib_mr *myna_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	const struct ib_device_attr *attr = &to_myna_dev(pd->device)->attr;
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	struct myna_ib_mr *mr;
	void *mkc;

	if (type != IB_MR_TYPE_MEM_REG || !(attr->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > attr->max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);

	mr = new_mr(pd, MYNA_IB_MR_FAST);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->max_pages = max_pages;
	mkc = start_key(in, pd, MLX5_MKC_ACCESS_MODE_MTT, IB_ACCESS_RELAXED_ORDERING);
	MLX5_SET(mkc, mkc, free, 1);
	MLX5_SET(mkc, mkc, umr_en, 1);
	MLX5_SET(mkc, mkc, log_page_size, PAGE_SHIFT);
	/* An octword holds two pages, but mlx5_ib asks firmware for one each. */
	MLX5_SET(mkc, mkc, translations_octword_size, ALIGN(max_pages, 4));
	return finish_mr(mr, alloc_list(mr) ?: create_key(pd, in, sizeof(in), mkc, &mr->ibmr.lkey));
}

static int add_page(struct ib_mr *ibmr, u64 addr)
{
	struct myna_ib_mr *mr = to_myna_mr(ibmr);

	if (mr->npages == mr->max_pages)
		return -ENOMEM;

	mr->pages[mr->npages++] = cpu_to_be64(addr | MLX5_EN_RD | MLX5_EN_WR);
	return 0;
}

/* The adapter reads a long list when it comes to the REG_MR request. */
int myna_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct myna_ib_mr *mr = to_myna_mr(ibmr);
	int mapped;

	ib_dma_sync_single_for_cpu(ibmr->device, mr->pages_dma, list_size(mr), DMA_TO_DEVICE);
	mr->npages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, offset, add_page);
	ib_dma_sync_single_for_device(ibmr->device, mr->pages_dma, list_size(mr), DMA_TO_DEVICE);
	return mapped;
}

int myna_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct myna_ib_mr *mr = to_myna_mr(ibmr);
	int err = end_key(mr);

	/* When a context closes, ib_core comes back after the windows. */
	if (err)
		return err;

	/* Pages that a key may still reach stay pinned and mapped. */
	if (mr->stuck)
		mr->buf = (struct myna_ib_buf){};
	if (mr->stuck && ibmr->dm)
		to_myna_dm(ibmr->dm)->mapping->memic.stuck = true;
	free_mr(mr);
	return 0;
}

int myna_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	struct mlx5_ib_alloc_mw req;
	void *mkc;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req), 0);
	if (err)
		return err;
	if (req.comp_mask || req.num_klms > 1 || !to_myna_dev(ibmw->device)->attr.max_mw)
		return -EOPNOTSUPP;

	mkc = start_key(in, ibmw->pd, MLX5_MKC_ACCESS_MODE_KLMS, 0);
	MLX5_SET(mkc, mkc, free, 1);
	MLX5_SET(mkc, mkc, umr_en, 1);
	MLX5_SET(mkc, mkc, en_rinval, ibmw->type == IB_MW_TYPE_2);
	MLX5_SET(mkc, mkc, translations_octword_size, WINDOW_OCTWORDS);
	return create_key(ibmw->pd, in, sizeof(in), mkc, &ibmw->rkey);
}

int myna_dealloc_mw(struct ib_mw *ibmw)
{
	destroy_key(ibmw->device, ibmw->rkey);
	return 0;
}
