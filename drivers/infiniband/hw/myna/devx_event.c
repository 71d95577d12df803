// SPDX-License-Identifier: GPL-2.0
/*
 * DEVX channels: files that yield the events that a user has subscribed to, or the
 * replies to asynchronous queries. Each read returns one message.
 *
 * A file can outlive the device, so reading and polling use the channel's lock alone.
 */
#include <linux/eventfd.h>
#include <linux/poll.h>
#include "devx.h"

#define MAX_QUEUED_EVENTS	256
#define MAX_QUEUED_REPLY_BYTES	SZ_1M
#define MAX_SUBSCRIPTIONS	64	/* of one context, to one object or to the port */
#define MAX_IN_ALL		4096	/* to the port; an event visits each with interrupts off */
#define MAX_TYPES		16

#define EVENT(name)	BIT_ULL(MLX5_EVENT_TYPE_##name)
#define OBJECT_EVENTS	(EVENT(COMP) | EVENT(CQ_ERROR) | EVENT(COMM_EST) | EVENT(SQ_DRAINED) | \
			 EVENT(WQ_CATAS_ERROR) | EVENT(WQ_INVAL_REQ_ERROR) | \
			 EVENT(WQ_ACCESS_ERROR) | EVENT(SRQ_LAST_WQE) | EVENT(SRQ_RQ_LIMIT) | \
			 EVENT(SRQ_CATAS_ERROR) | EVENT(DCT_DRAINED))

struct channel {
	struct ib_uobject uobject;	/* first, as uverbs allocates the structure */
	struct list_head subscriptions;	/* under the device's event_lock */
	bool omit_data;			/* an event is only its cookie, and repeats are merged */
	wait_queue_head_t wait;

	spinlock_t lock;		/* all below */
	struct list_head messages;
	size_t bytes;			/* of the messages' data */
	bool overflow;
	bool dead;
};

/* A message with data is allocated together with it. One without is part of a subscription. */
struct message {
	struct list_head node;
	u64 cookie;
	u32 size;
};

struct subscription {
	struct myna_ib_tap tap;
	struct list_head node;		/* in its channel */
	struct channel *channel;
	struct eventfd_ctx *eventfd;	/* if set, events go there and not to the channel */
	struct message message;
};

static struct channel *to_channel(struct ib_uobject *uobject)
{
	return container_of(uobject, struct channel, uobject);
}

static struct message *new_message(u64 cookie, const void *data, u32 size, gfp_t gfp)
{
	struct message *message = kmalloc(sizeof(*message) + size, gfp | __GFP_NOWARN);

	if (message) {
		*message = (struct message){ LIST_HEAD_INIT(message->node), cookie, size };
		memcpy(message + 1, data, size);
	}
	return message;
}

/* Returns false if the channel would then hold more than @limit bytes. Any context. */
static bool enqueue(struct channel *channel, struct message *message, size_t limit)
{
	unsigned long flags;
	bool fits;

	spin_lock_irqsave(&channel->lock, flags);
	fits = channel->bytes + message->size <= limit;
	if (fits && list_empty(&message->node)) {
		list_add_tail(&message->node, &channel->messages);
		channel->bytes += message->size;
	}
	spin_unlock_irqrestore(&channel->lock, flags);
	wake_up_interruptible(&channel->wait);
	return fits;
}

int myna_devx_queue_reply(struct ib_uobject *file, u64 wr_id, const void *out, u32 outlen)
{
	struct message *message = new_message(wr_id, out, outlen, GFP_KERNEL_ACCOUNT);

	if (!message)
		return -ENOMEM;
	if (enqueue(to_channel(file), message, MAX_QUEUED_REPLY_BYTES))
		return 0;

	kfree(message);
	return -EAGAIN;
}

static void fire(struct myna_ib_tap *tap, const struct mlx5_eqe *eqe)
{
	struct subscription *sub = container_of(tap, struct subscription, tap);
	struct channel *channel = sub->channel;
	struct message *message;

	if (sub->eventfd) {
		myna_eventfd_signal(sub->eventfd);
		return;
	}
	if (channel->omit_data) {
		enqueue(channel, &sub->message, 0);
		return;
	}

	message = new_message(sub->message.cookie, eqe, sizeof(*eqe), GFP_ATOMIC);
	if (message && enqueue(channel, message, MAX_QUEUED_EVENTS * sizeof(*eqe)))
		return;

	kfree(message);
	spin_lock(&channel->lock);
	channel->overflow = true;
	spin_unlock(&channel->lock);
	wake_up_interruptible(&channel->wait);
}

static bool is_ready(struct channel *channel)
{
	bool ready;

	spin_lock_irq(&channel->lock);
	ready = channel->dead || channel->overflow || !list_empty(&channel->messages);
	spin_unlock_irq(&channel->lock);
	return ready;
}

/* Take the oldest message, if it fits @room. Its cookie goes to @cookie. */
static struct message *dequeue(struct channel *channel, size_t room, u64 *cookie)
{
	struct message *message;

	lockdep_assert_held(&channel->lock);
	if (channel->dead)
		return ERR_PTR(-EIO);
	if (channel->overflow) {
		channel->overflow = false;
		return ERR_PTR(-EOVERFLOW);
	}

	message = list_first_entry_or_null(&channel->messages, struct message, node);
	if (!message)
		return ERR_PTR(-EAGAIN);
	if (room < sizeof(*cookie) + message->size)
		return ERR_PTR(-ENOSPC);

	list_del_init(&message->node);
	channel->bytes -= message->size;
	*cookie = message->cookie;
	/* A subscription may be freed as soon as the lock is dropped. */
	return message->size ? message : NULL;
}

static ssize_t channel_read(struct file *file, char __user *buf, size_t room, loff_t *pos)
{
	struct channel *channel = to_channel(file->private_data);
	struct message *message;
	ssize_t ret;
	u64 cookie;

	for (;;) {
		spin_lock_irq(&channel->lock);
		message = dequeue(channel, room, &cookie);
		spin_unlock_irq(&channel->lock);
		if (message != ERR_PTR(-EAGAIN) || file->f_flags & O_NONBLOCK)
			break;
		if (wait_event_interruptible(channel->wait, is_ready(channel)))
			return -ERESTARTSYS;
	}
	if (IS_ERR(message))
		return PTR_ERR(message);

	ret = sizeof(cookie) + (message ? message->size : 0);
	if (copy_to_user(buf, &cookie, sizeof(cookie)) ||
	    (message && copy_to_user(buf + sizeof(cookie), message + 1, message->size)))
		ret = -EFAULT;
	kfree(message);
	return ret;
}

static __poll_t channel_poll(struct file *file, struct poll_table_struct *table)
{
	struct channel *channel = to_channel(file->private_data);

	poll_wait(file, &channel->wait, table);
	if (!is_ready(channel))
		return 0;
	return EPOLLIN | EPOLLRDNORM | (READ_ONCE(channel->dead) ? EPOLLRDHUP : 0);
}

static const struct file_operations channel_fops = {
	.owner = THIS_MODULE,
	.read = channel_read,
	.poll = channel_poll,
	.release = uverbs_uobject_fd_release,
};

static void free_subscription(struct subscription *sub)
{
	if (sub->eventfd)
		eventfd_ctx_put(sub->eventfd);
	kfree(sub);
}

/* End every subscription on @list. @find turns a node of that list into its subscription. */
static void end_subscriptions(struct myna_ib_dev *dev, struct list_head *list,
			      struct subscription *(*find)(struct list_head *first))
{
	for (;;) {
		struct subscription *sub;

		spin_lock_irq(&dev->event_lock);
		sub = list_empty(list) ? NULL : find(list->next);
		if (sub) {
			list_del(&sub->tap.node);
			list_del(&sub->node);
			spin_lock(&sub->channel->lock);
			list_del(&sub->message.node);
			spin_unlock(&sub->channel->lock);
		}
		spin_unlock_irq(&dev->event_lock);
		if (!sub)
			return;
		free_subscription(sub);
		cond_resched();
	}
}

static struct subscription *of_listener(struct list_head *node)
{
	return list_entry(node, struct subscription, tap.node);
}

static struct subscription *of_channel(struct list_head *node)
{
	return list_entry(node, struct subscription, node);
}

/* An object is being destroyed. */
void myna_devx_unsubscribe(struct myna_ib_dev *dev, struct myna_ib_listener *listener)
{
	end_subscriptions(dev, &listener->taps, of_listener);
}

static void destroy_channel(struct ib_uobject *uobject, enum rdma_remove_reason why)
{
	struct myna_ib_dev *dev = to_myna_dev(uobject->context->device);
	struct channel *channel = to_channel(uobject);
	struct message *message, *next;

	end_subscriptions(dev, &channel->subscriptions, of_channel);
	spin_lock_irq(&channel->lock);
	WRITE_ONCE(channel->dead, true);
	spin_unlock_irq(&channel->lock);
	wake_up_interruptible(&channel->wait);

	/* No reader takes a message from a dead channel. */
	list_for_each_entry_safe(message, next, &channel->messages, node)
		kfree(message);
	INIT_LIST_HEAD(&channel->messages);
}

static int open_channel(struct uverbs_attr_bundle *attrs, u16 handle, bool omit_data)
{
	struct channel *channel = to_channel(uverbs_attr_get_uobject(attrs, handle));

	INIT_LIST_HEAD(&channel->subscriptions);
	INIT_LIST_HEAD(&channel->messages);
	init_waitqueue_head(&channel->wait);
	spin_lock_init(&channel->lock);
	channel->omit_data = omit_data;
	return PTR_ERR_OR_ZERO(myna_devx_context(attrs));
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	return open_channel(attrs, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, false);
}

static int
UVERBS_HANDLER(MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	u32 flags;

	return uverbs_get_flags32(&flags, attrs, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS,
				  MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA) ?:
	       open_channel(attrs, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, flags);
}

static int read_types(struct myna_ib_tap *tap, struct uverbs_attr_bundle *attrs, u64 possible)
{
	const u16 attr = MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST;
	int count = uverbs_attr_ptr_get_array_size(attrs, attr, sizeof(u16));
	const u16 *types = uverbs_attr_get_alloced_ptr(attrs, attr);

	if (count < 1 || count > MAX_TYPES)
		return -EINVAL;

	for (int i = 0; i < count; i++) {
		if (types[i] >= BITS_PER_TYPE(possible) || !(possible & BIT_ULL(types[i])))
			return -EINVAL;
		tap->types |= BIT_ULL(types[i]);
	}
	return 0;
}

/* A subscription has a cookie or an eventfd. */
static int read_destination(struct subscription *sub, struct uverbs_attr_bundle *attrs)
{
	bool has_cookie = uverbs_attr_is_valid(attrs, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE);
	struct eventfd_ctx *eventfd;
	int fd, err;

	if (!uverbs_attr_is_valid(attrs, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM))
		return has_cookie ? uverbs_copy_from(&sub->message.cookie, attrs,
						     MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE) : 0;

	err = has_cookie ? -EINVAL :
			   uverbs_copy_from(&fd, attrs, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);
	if (err)
		return err;

	eventfd = eventfd_ctx_fdget(fd);
	if (!IS_ERR(eventfd))
		sub->eventfd = eventfd;
	return PTR_ERR_OR_ZERO(eventfd);
}

static int attach(struct myna_ib_dev *dev, struct subscription *sub, struct list_head *taps)
{
	struct subscription *other;
	int own = 0, all = 0;
	bool fits;

	spin_lock_irq(&dev->event_lock);
	list_for_each_entry(other, taps, tap.node) {
		own += other->channel->uobject.context == sub->channel->uobject.context;
		all++;
	}
	fits = own < MAX_SUBSCRIPTIONS && all < MAX_IN_ALL;
	if (fits) {
		list_add_tail(&sub->tap.node, taps);
		list_add_tail(&sub->node, &sub->channel->subscriptions);
	}
	spin_unlock_irq(&dev->event_lock);
	return fits ? 0 : -ENOSPC;
}

/* uverbs keeps the channel and the object alive meanwhile. Without an object, it is the port. */
int myna_devx_subscribe(struct uverbs_attr_bundle *attrs)
{
	const u16 file_attr = MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE;
	struct ib_uobject *file = uverbs_attr_get_uobject(attrs, file_attr);
	struct myna_ib_dev *dev = to_myna_dev(file->context->device);
	struct myna_ib_devx_obj *obj;
	struct subscription *sub;
	int err;

	sub = kzalloc(sizeof(*sub), GFP_KERNEL_ACCOUNT);
	if (!sub)
		return -ENOMEM;

	sub->channel = to_channel(file);
	sub->tap.fire = fire;
	INIT_LIST_HEAD(&sub->message.node);
	obj = uverbs_attr_get_obj(attrs, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
	err = read_types(&sub->tap, attrs, IS_ERR(obj) ? EVENT(PORT_CHANGE) : OBJECT_EVENTS) ?:
	      read_destination(sub, attrs) ?:
	      attach(dev, sub, IS_ERR(obj) ? &dev->port_taps : &obj->listener.taps);
	if (err)
		free_subscription(sub);
	return err;
}

#define CHANNEL_TYPE(name) \
	UVERBS_TYPE_ALLOC_FD(sizeof(struct channel), destroy_channel, &channel_fops, name, O_RDONLY)

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC,
			    UVERBS_ATTR_FD(MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE,
					   MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, UVERBS_ACCESS_NEW,
					   UA_MANDATORY));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, CHANNEL_TYPE("[myna_replies]"),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC));

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC,
			    UVERBS_ATTR_FD(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE,
					   MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, UVERBS_ACCESS_NEW,
					   UA_MANDATORY),
			    UVERBS_ATTR_FLAGS_IN(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS,
						 enum mlx5_ib_uapi_devx_create_event_channel_flags,
						 UA_MANDATORY));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, CHANNEL_TYPE("[myna_events]"),
			    &UVERBS_METHOD(MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC));

const struct uapi_definition myna_devx_event_defs[] = {
	MYNA_DEVX_TREE(MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD),
	MYNA_DEVX_TREE(MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD),
	{}
};
