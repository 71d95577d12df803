// SPDX-License-Identifier: GPL-2.0
/*
 * The vfio-user protocol, as QEMU's docs/interop/vfio-user.rst specifies it.
 *
 * No region can be mapped, so each access to one is a message. QEMU posts the stores,
 * and a doorbell wakes the server without making the guest wait.
 */
#include <fcntl.h>
#include <linux/vfio.h>
#include "card.h"

enum {
	VFIO_USER_VERSION = 1,
	VFIO_USER_DMA_MAP = 2,
	VFIO_USER_DMA_UNMAP = 3,
	VFIO_USER_DEVICE_GET_INFO = 4,
	VFIO_USER_DEVICE_GET_REGION_INFO = 5,
	VFIO_USER_DEVICE_GET_IRQ_INFO = 7,
	VFIO_USER_DEVICE_SET_IRQS = 8,
	VFIO_USER_REGION_READ = 9,
	VFIO_USER_REGION_WRITE = 10,
	VFIO_USER_DEVICE_RESET = 13,
};

#define VFIO_USER_TYPE		GENMASK(3, 0)
#define VFIO_USER_REPLY		1
#define VFIO_USER_NO_REPLY	BIT(4)
#define VFIO_USER_ERROR		BIT(5)

struct header {
	u16 id;
	u16 command;
	u32 size;
	u32 flags;
	u32 error;
};

static_assert(sizeof(struct header) == CARD_HEADER_SIZE);

/* The fixed part of each message. A reply has the same form as its request. */
union body {
	struct {
		u16 major;
		u16 minor;
	} version;
	struct {
		u32 argsz;
		u32 flags;
		u64 offset;
		u64 address;
		u64 size;
	} map;
	struct {
		u32 argsz;
		u32 flags;
		u64 address;
		u64 size;
	} unmap;
	struct {
		u32 argsz;
		u32 flags;
		u32 num_regions;
		u32 num_irqs;
	} device;
	struct {
		u32 argsz;
		u32 flags;
		u32 index;
		u32 start;
		u32 count;
	} irqs;
	struct {
		u64 offset;
		u32 region;
		u32 count;
	} access;
	struct vfio_region_info region;
	struct vfio_irq_info irq;
};

struct request {
	struct card_function *fn;
	union body body;	/* becomes the reply's */
	const u8 *data;		/* what follows it */
	u32 data_len;
	u8 *reply_data;
	int *fds;		/* a handler that keeps one replaces it with -1 */
	u32 num_fds;
};

/* Each handler returns the length of its @reply_data, or a negative errno. */

static int negotiate(struct request *req)
{
	if (req->body.version.major)
		return -EPROTONOSUPPORT;

	req->body.version.minor = 0;
	req->fn->client.negotiated = true;
	return 1 + sprintf((char *)req->reply_data,
			   "{\"capabilities\":{\"max_msg_fds\":%d,\"max_data_xfer_size\":%d}}",
			   CARD_MAX_FDS, CARD_MAX_TRANSFER);
}

static int dma_map(struct request *req)
{
	typeof(req->body.map) *map = &req->body.map;
	int err;

	/* ROM comes without a descriptor, and so does RAM that is not shared. DMA to it fails. */
	if (!req->num_fds)
		return 0;

	card_account = &req->fn->account;
	err = card_dma_add(&req->fn->dma, map->address, map->size, req->fds[0], map->offset,
			   map->flags & VFIO_DMA_MAP_FLAG_READ,
			   map->flags & VFIO_DMA_MAP_FLAG_WRITE);
	card_account = NULL;
	return err;
}

static int dma_unmap(struct request *req)
{
	typeof(req->body.unmap) *unmap = &req->body.unmap;
	u64 last;

	if (unmap->flags == VFIO_DMA_UNMAP_FLAG_ALL)
		return card_dma_remove(&req->fn->dma, 0, U64_MAX);
	if (unmap->flags || !unmap->size ||
	    check_add_overflow(unmap->address, unmap->size - 1, &last))
		return -EINVAL;
	return card_dma_remove(&req->fn->dma, unmap->address, last);
}

static int describe_device(struct request *req)
{
	req->body.device = (typeof(req->body.device)){
		.argsz = sizeof(req->body.device),
		.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
		.num_regions = VFIO_PCI_NUM_REGIONS,
		.num_irqs = VFIO_PCI_NUM_IRQS,
	};
	return 0;
}

static u64 region_size(u32 index)
{
	return index == VFIO_PCI_CONFIG_REGION_INDEX ? CARD_CONFIG_SIZE : card_bar_size(index);
}

static int describe_region(struct request *req)
{
	u32 index = req->body.region.index;
	u64 size = region_size(index);

	req->body.region = (struct vfio_region_info){
		.argsz = sizeof(req->body.region),
		.flags = size ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0,
		.index = index,
		.size = size,
	};
	return index < VFIO_PCI_NUM_REGIONS ? 0 : -EINVAL;
}

/* QEMU warns of a function that cannot report bus errors. This one has none to report. */
static u32 irq_count(u32 index)
{
	return index == VFIO_PCI_MSIX_IRQ_INDEX ? CARD_VECTORS : index == VFIO_PCI_ERR_IRQ_INDEX;
}

static int describe_irqs(struct request *req)
{
	struct vfio_irq_info *irq = &req->body.irq;

	irq->argsz = sizeof(*irq);
	irq->count = irq_count(irq->index);
	irq->flags = irq->count ? VFIO_IRQ_INFO_EVENTFD : 0;
	return irq->index < VFIO_PCI_NUM_IRQS ? 0 : -EINVAL;
}

static int set_irqs(struct request *req)
{
	typeof(req->body.irqs) *set = &req->body.irqs;
	u32 limit = irq_count(set->index);

	if (set->index == VFIO_PCI_ERR_IRQ_INDEX)
		return 0;
	if (set->flags == (VFIO_IRQ_SET_DATA_NONE | VFIO_IRQ_SET_ACTION_TRIGGER) && !set->count) {
		for (u32 vector = 0; vector < limit; vector++)
			card_vector_set(req->fn, vector, -1);
		return 0;
	}
	if (set->flags != (VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER) ||
	    set->start > limit || set->count > limit - set->start ||
	    (req->num_fds && req->num_fds != set->count))
		return -EINVAL;

	for (u32 i = 0; i < req->num_fds; i++)
		if (fcntl(req->fds[i], F_SETFL, O_NONBLOCK))
			return -errno;

	for (u32 i = 0; i < set->count; i++)
		card_vector_set(req->fn, set->start + i, req->num_fds ? req->fds[i] : -1);
	for (u32 i = 0; i < req->num_fds; i++)
		req->fds[i] = -1;
	return 0;
}

static bool within_region(const struct request *req)
{
	const typeof(req->body.access) *access = &req->body.access;
	u64 size = region_size(access->region);

	return access->count <= CARD_MAX_TRANSFER && access->offset < size &&
	       access->count <= size - access->offset;
}

/* QEMU keeps the MSI-X table itself, so that BAR reads as zeros and ignores writes. */
static int region_read(struct request *req)
{
	typeof(req->body.access) *access = &req->body.access;

	if (!within_region(req))
		return -EINVAL;

	memset(req->reply_data, 0, access->count);
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		memcpy(req->reply_data, req->fn->config + access->offset, access->count);
	else if (access->region == CARD_UAR_BAR)
		card_registers_read(req->fn, access->offset, req->reply_data, access->count);
	return access->count;
}

static int region_write(struct request *req)
{
	typeof(req->body.access) *access = &req->body.access;

	if (!within_region(req) || access->count != req->data_len)
		return -EINVAL;

	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		card_config_write(req->fn, access->offset, req->data, access->count);
	else if (access->region == CARD_UAR_BAR)
		card_registers_write(req->fn, access->offset, req->data, access->count);
	return 0;
}

static int reset(struct request *req)
{
	card_function_reset(req->fn);
	return 0;
}

#define BODY(member)	sizeof_field(union body, member)

static const struct command {
	int (*run)(struct request *req);
	u8 body_size;
	bool replies_with_body;
} commands[] = {
	[VFIO_USER_VERSION] = { negotiate, BODY(version), true },
	[VFIO_USER_DMA_MAP] = { dma_map, BODY(map) },
	[VFIO_USER_DMA_UNMAP] = { dma_unmap, BODY(unmap), true },
	[VFIO_USER_DEVICE_GET_INFO] = { describe_device, BODY(device), true },
	[VFIO_USER_DEVICE_GET_REGION_INFO] = { describe_region, BODY(region), true },
	[VFIO_USER_DEVICE_GET_IRQ_INFO] = { describe_irqs, BODY(irq), true },
	[VFIO_USER_DEVICE_SET_IRQS] = { set_irqs, BODY(irqs) },
	[VFIO_USER_REGION_READ] = { region_read, BODY(access), true },
	[VFIO_USER_REGION_WRITE] = { region_write, BODY(access), true },
	[VFIO_USER_DEVICE_RESET] = { reset },
};

/* Returns the length of what follows the reply's header, or a negative errno. */
static int run(struct request *req, u16 number, const u8 *body, u32 len, u8 *reply_body)
{
	const struct command *command;
	int ret;

	if (number >= ARRAY_SIZE(commands) || !commands[number].run)
		return -EOPNOTSUPP;

	command = &commands[number];
	if (len < command->body_size)
		return -EINVAL;

	memcpy(&req->body, body, command->body_size);
	req->data = body + command->body_size;
	req->data_len = len - command->body_size;
	req->reply_data = reply_body + command->body_size;
	ret = command->run(req);
	if (ret < 0 || !command->replies_with_body)
		return ret;

	memcpy(reply_body, &req->body, command->body_size);
	return command->body_size + ret;
}

u32 card_message_size(const u8 *header)
{
	return get_unaligned((const u32 *)(header + offsetof(struct header, size)));
}

/**
 * card_vfio_serve() - act on one whole message
 * @fn: the function whose client sent it
 * @message: the message, from its header on
 * @fds: the descriptors that came with it; those that are kept become -1
 * @num_fds: how many there are
 * @reply: room for CARD_MAX_MESSAGE bytes
 *
 * Return: the length of the reply, 0 if none is wanted, or -EPROTO if the client
 * does not follow the protocol and must be dropped.
 */
int card_vfio_serve(struct card_function *fn, const u8 *message, int *fds, u32 num_fds, u8 *reply)
{
	struct request req = { .fn = fn, .fds = fds, .num_fds = num_fds };
	struct header header;
	bool negotiates;
	int ret;

	memcpy(&header, message, sizeof(header));
	negotiates = header.command == VFIO_USER_VERSION;
	if (header.flags & VFIO_USER_TYPE || negotiates == fn->client.negotiated)
		return -EPROTO;

	ret = run(&req, header.command, message + sizeof(header), header.size - sizeof(header),
		  reply + sizeof(header));
	if (header.flags & VFIO_USER_NO_REPLY)
		return 0;

	header.flags = VFIO_USER_REPLY | (ret < 0 ? VFIO_USER_ERROR : 0);
	header.error = ret < 0 ? -ret : 0;
	header.size = sizeof(header) + max(ret, 0);
	memcpy(reply, &header, sizeof(header));
	return header.size;
}
