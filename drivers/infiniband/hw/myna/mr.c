// SPDX-License-Identifier: GPL-2.0
/* Memory regions and windows: each is a key in the adapter. */
#include <linux/random.h>
#include "verbs.h"

#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

static void *start_key(u32 *in, struct ib_pd *pd, u8 mode, int access)
{
	void *ctx = MYNA_CTX(mkey, in);

	myna_cmd_header(in, MLX5_CMD_OP_CREATE_MKEY, 0, 0);
	MLX5_SET(mkc, ctx, pd, to_myna_pd(pd)->pdn);
	MLX5_SET(mkc, ctx, access_mode_1_0, mode);
	/* A guess at a key is then most likely wrong, even once its index is in use again. */
	MLX5_SET(mkc, ctx, mkey_7_0, get_random_u32() & U8_MAX);
	MLX5_SET(mkc, ctx, lr, 1);
	MLX5_SET(mkc, ctx, lw, !!(access & IB_ACCESS_LOCAL_WRITE));
	MLX5_SET(mkc, ctx, rr, !!(access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(mkc, ctx, rw, !!(access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(mkc, ctx, a, !!(access & IB_ACCESS_REMOTE_ATOMIC));
	MLX5_SET(myna_mkc, ctx, bind_enable, !!(access & IB_ACCESS_MW_BIND));
	return ctx;
}

/* @buf is NULL for a key that starts with no pages. */
static int create_key(struct ib_pd *pd, const u32 *in, const struct myna_ib_buf *buf, u32 *key)
{
	struct myna_ib_dev *dev = to_myna_dev(pd->device);
	u32 inlen = MLX5_ST_SZ_BYTES(myna_mkey_cmd);
	u32 index;
	int err;

	err = buf ? myna_cmd_run_pages(dev, in, inlen, buf, &index) :
		    myna_cmd_run(dev, in, inlen, &index);
	if (!err)
		*key = index << 8 | MLX5_GET(mkc, MYNA_CTX(mkey, in), mkey_7_0);
	return err;
}

static void destroy_key(struct ib_device *ibdev, u32 key)
{
	myna_cmd_destroy(to_myna_dev(ibdev), MLX5_CMD_OP_DESTROY_MKEY, key >> 8);
}

/*
 * A key for @length bytes of @buf. Of @first, only the offset in a page counts.
 * If there is a *@key already, it takes on the new meaning and keeps its value.
 */
static int create_region(struct ib_pd *pd, const struct myna_ib_buf *buf, u64 first, u64 length,
			 u64 iova, int access, u32 *key)
{
	u32 in[MLX5_ST_SZ_DW(myna_mkey_cmd)] = {};
	void *ctx = start_key(in, pd, MLX5_MKC_ACCESS_MODE_MTT, access);

	if (*key) {
		myna_cmd_header(in, MLX5_CMD_OP_CREATE_MKEY, MYNA_MKEY_OPMOD_REPLACE, *key >> 8);
		MLX5_SET(mkc, ctx, mkey_7_0, *key & U8_MAX);
	}
	MLX5_SET64(mkc, ctx, start_addr, access & IB_ZERO_BASED ? 0 : iova);
	MLX5_SET64(mkc, ctx, len, length);
	MLX5_SET(mkc, ctx, log_page_size, buf->page_shift);
	MLX5_SET(myna_mkc, ctx, first_byte_offset, first & (BIT(buf->page_shift) - 1));
	return create_key(pd, in, buf, key);
}

static void free_mr(struct myna_ib_mr *mr)
{
	myna_buf_release(&mr->buf);
	kvfree(mr->pages);
	kfree(mr);
}

/* The end of each way to make a region: it has its lkey, unless @err says why not. */
static struct ib_mr *finish_mr(struct myna_ib_mr *mr, int err)
{
	if (err) {
		free_mr(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.rkey = mr->ibmr.lkey;
	return &mr->ibmr;
}

/* This key reaches all of the kernel's memory, so no peer may have it. */
struct ib_mr *myna_get_dma_mr(struct ib_pd *pd, int access)
{
	u32 in[MLX5_ST_SZ_DW(myna_mkey_cmd)] = {};
	struct myna_ib_mr *mr;
	void *ctx;

	if (access & REMOTE_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	ctx = start_key(in, pd, MLX5_MKC_ACCESS_MODE_PA, access);
	MLX5_SET(mkc, ctx, length64, 1);
	return finish_mr(mr, create_key(pd, in, NULL, &mr->ibmr.lkey));
}

struct ib_mr *myna_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
			       MYNA_DMAH_PARAM struct ib_udata *udata)
{
	struct myna_ib_mr *mr;
	int err;

	if (access & IB_ACCESS_ON_DEMAND)
		return ERR_PTR(-EOPNOTSUPP);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->access = access;
	err = myna_buf_pin(to_myna_dev(pd->device), &mr->buf, start, length, access) ?:
	      create_region(pd, &mr->buf, start, length, iova, access, &mr->ibmr.lkey);
	return finish_mr(mr, err);
}

/* The key keeps its value, though it is invalid for a moment. A failure changes nothing. */
struct ib_mr *myna_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				 int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct myna_ib_mr *mr = to_myna_mr(ibmr);
	bool moves = flags & IB_MR_REREG_TRANS;
	struct ib_umem *umem = mr->buf.umem;
	struct myna_ib_buf fresh = {};
	int err = 0;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!moves) {
		start = umem->address;
		length = umem->length;
		iova = ibmr->iova;
	}

	if (moves || (ib_access_writable(access) && !umem->writable)) {
		/* The old address means nothing in a process that imported the region. */
		if (!moves && umem->owning_mm != current->mm)
			return ERR_PTR(-EINVAL);
		err = myna_buf_pin(to_myna_dev(pd->device), &fresh, start, length, access);
	}
	if (!err)
		err = create_region(pd, fresh.umem ? &fresh : &mr->buf, start, length, iova, access,
				    &ibmr->lkey);
	if (!err) {
		mr->access = access;
		if (fresh.umem)
			swap(mr->buf, fresh);
	}
	myna_buf_release(&fresh);
	return ERR_PTR(err);
}

struct ib_mr *myna_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm, struct ib_dm_mr_attr *attr,
			     struct uverbs_attr_bundle *attrs)
{
	struct myna_ib_buf part = to_myna_dm(ibdm)->mapping->buf;
	struct myna_ib_mr *mr;

	if (attr->offset > ibdm->length || attr->length > ibdm->length - attr->offset)
		return ERR_PTR(-EINVAL);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	part.cpu += attr->offset & PAGE_MASK;
	part.npages -= attr->offset >> PAGE_SHIFT;
	mr->ibmr.length = attr->length;
	return finish_mr(mr, create_region(pd, &part, attr->offset, attr->length, 0,
					   attr->access_flags, &mr->ibmr.lkey));
}

struct ib_mr *myna_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	u32 in[MLX5_ST_SZ_DW(myna_mkey_cmd)] = {};
	struct myna_ib_mr *mr;
	void *ctx;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > to_myna_dev(pd->device)->attr.max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->max_pages = max_pages;
	mr->pages = kvmalloc_array(max_pages, sizeof(*mr->pages), GFP_KERNEL);
	if (!mr->pages)
		return finish_mr(mr, -ENOMEM);

	ctx = start_key(in, pd, MLX5_MKC_ACCESS_MODE_MTT, 0);
	MLX5_SET(mkc, ctx, free, 1);
	MLX5_SET(mkc, ctx, translations_octword_size, DIV_ROUND_UP(max_pages, 2));
	return finish_mr(mr, create_key(pd, in, NULL, &mr->ibmr.lkey));
}

static int add_page(struct ib_mr *ibmr, u64 addr)
{
	struct myna_ib_mr *mr = to_myna_mr(ibmr);

	if (mr->npages == mr->max_pages)
		return -ENOMEM;

	mr->pages[mr->npages++] = cpu_to_be64(addr);
	return 0;
}

/* The adapter reads the list when it comes to the REG_MR request. */
int myna_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	to_myna_mr(ibmr)->npages = 0;
	return ib_sg_to_pages(ibmr, sg, nents, offset, add_page);
}

int myna_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	destroy_key(ibmr->device, ibmr->lkey);
	free_mr(to_myna_mr(ibmr));
	return 0;
}

int myna_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	u32 in[MLX5_ST_SZ_DW(myna_mkey_cmd)] = {};
	struct mlx5_ib_alloc_mw req;
	void *ctx;
	int err;

	err = myna_udata_read(udata, &req, sizeof(req), 0);
	if (err)
		return err;
	if (req.comp_mask || req.num_klms > 1)
		return -EOPNOTSUPP;

	ctx = start_key(in, ibmw->pd, MLX5_MKC_ACCESS_MODE_KLMS, 0);
	MLX5_SET(mkc, ctx, free, 1);
	MLX5_SET(mkc, ctx, en_rinval, ibmw->type == IB_MW_TYPE_2);
	return create_key(ibmw->pd, in, NULL, &ibmw->rkey);
}

int myna_dealloc_mw(struct ib_mw *ibmw)
{
	destroy_key(ibmw->device, ibmw->rkey);
	return 0;
}
