// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: ucp [TARGET_ADDRESS]
 *
 * Puts, fences, gets and atomics through UCP, each with its result checked. Once the two
 * are connected, the target makes no call into UCX, so an operation that UCX emulates
 * with messages never ends. The target checks every byte of its memory afterwards.
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define PORT		18515
#define ROUNDS		20
#define FIRST_VALUE	0x0123456789abcdefULL
#define GUARD		0x5a

struct window {
	uint64_t wide;
	uint32_t before, narrow, after;
	uint64_t fenced;
	/* UCX shifts the addresses of atomics by up to 2 KiB, and its key must shift them back. */
	uint8_t guard[4096];
	uint8_t bulk[65536];
};

struct offer {
	uint64_t addr;
	uint8_t rkey[512];
	uint8_t worker[2048];
};

/* What the target's window must hold. The initiator updates it, and sends it at the end. */
static struct window model, window;
static const ucp_request_param_t plain;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_rkey_h rkey;
static uint64_t remote;
static ucp_ep_h ep;

#define OK(call)	ok(#call, call)
#define AT(field)	(remote + offsetof(struct window, field))

static void ok(const char *what, ucs_status_t status)
{
	if (status != UCS_OK)
		errx(1, "%s: %s", what, ucs_status_string(status));
}

static ucs_status_t finish(ucs_status_ptr_t request)
{
	ucs_status_t status;

	if (!UCS_PTR_IS_PTR(request))
		return UCS_PTR_STATUS(request);
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	ucp_request_free(request);
	return status;
}

static void tell(int peer, const void *data, ssize_t len)
{
	if (write(peer, data, len) != len)
		err(1, "write");
}

static void hear(int peer, void *data, ssize_t len)
{
	if (recv(peer, data, len, MSG_WAITALL) != len)
		errx(1, "the peer has gone");
}

static uint64_t result_of(ucp_atomic_op_t op, uint64_t old, uint64_t value, uint64_t swap)
{
	switch (op) {
	case UCP_ATOMIC_OP_ADD:
		return old + value;
	case UCP_ATOMIC_OP_AND:
		return old & value;
	case UCP_ATOMIC_OP_OR:
		return old | value;
	case UCP_ATOMIC_OP_XOR:
		return old ^ value;
	case UCP_ATOMIC_OP_CSWAP:
		return old == value ? swap : old;
	default:
		return value;
	}
}

/* The operands are in the low bytes of their variables, as on any little-endian machine. */
static void atomic(ucp_atomic_op_t op, size_t size, bool fetch, uint64_t value)
{
	void *word = size == sizeof(model.wide) ? (void *)&model.wide : &model.narrow;
	uint64_t mask = ~0ULL >> (64 - 8 * size), old = 0, reply = ~value & mask, result;
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE |
				(fetch ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0),
		.datatype = ucp_dt_make_contig(size),
		.reply_buffer = &reply,
	};

	value &= mask;
	memcpy(&old, word, size);
	result = result_of(op, old, value, reply);
	memcpy(word, &result, size);
	OK(finish(ucp_atomic_op_nbx(ep, op, &value, 1, word == &model.wide ? AT(wide) : AT(narrow),
				    rkey, &param)));
	OK(finish(ucp_ep_flush_nbx(ep, &plain)));
	if (fetch && reply != old)
		errx(1, "operation %d on %zu bytes returned %#lx, not %#lx", op, size, reply, old);
}

static void atomics(size_t size)
{
	uint64_t value = FIRST_VALUE;

	for (int round = 0; round < 3; round++) {
		for (ucp_atomic_op_t op = 0; op < UCP_ATOMIC_OP_LAST; op++) {
			value = value * 6364136223846793005ULL + 1;
			atomic(op, size, true, value);
			if (op != UCP_ATOMIC_OP_SWAP && op != UCP_ATOMIC_OP_CSWAP)
				atomic(op, size, false, value >> 7);
		}
		/* The random comparisons above fail, and this one succeeds. */
		atomic(UCP_ATOMIC_OP_CSWAP, size, true,
		       size == sizeof(model.wide) ? model.wide : model.narrow);
	}
}

static void puts_and_gets(void)
{
	static uint64_t values[ROUNDS];

	for (size_t i = 0; i < sizeof(model.bulk); i++)
		model.bulk[i] = i * 7 + i / 251;
	OK(finish(ucp_put_nbx(ep, model.bulk, sizeof(model.bulk), AT(bulk), rkey, &plain)));
	for (int i = 0; i < ROUNDS; i++) {
		values[i] = FIRST_VALUE + i;
		model.fenced = values[i];
		OK(ucp_worker_fence(worker));
		OK(finish(ucp_put_nbx(ep, &values[i], sizeof(*values), AT(fenced), rkey, &plain)));
	}
	OK(finish(ucp_worker_flush_nbx(worker, &plain)));

	OK(finish(ucp_get_nbx(ep, &window, sizeof(window), remote, rkey, &plain)));
	if (memcmp(&window, &model, sizeof(window)))
		errx(1, "a get returned other bytes than were put");
}

static void initiator(int peer)
{
	struct offer offer;
	ucp_ep_params_t to = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)offer.worker,
	};
	char passive = 0;

	hear(peer, &offer, sizeof(offer));
	remote = offer.addr;
	OK(ucp_ep_create(worker, &to, &ep));
	OK(ucp_ep_rkey_unpack(ep, offer.rkey, &rkey));
	/* Lanes connect at their first use, and for that the target must answer. */
	OK(finish(ucp_get_nbx(ep, &window, sizeof(window), remote, rkey, &plain)));
	OK(finish(ucp_worker_flush_nbx(worker, &plain)));
	tell(peer, &passive, 1);
	hear(peer, &passive, 1);

	atomics(sizeof(model.wide));
	atomics(sizeof(model.narrow));
	puts_and_gets();
	tell(peer, &model, sizeof(model));
	hear(peer, &passive, 1);
}

static void target(int peer)
{
	ucp_mem_map_params_t range = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = &window,
		.length = sizeof(window),
	};
	struct offer offer = { .addr = (uintptr_t)&window };
	struct pollfd ready = { peer, POLLIN };
	size_t address_len, packed_len;
	ucp_address_t *address;
	ucp_mem_h memory;
	char passive = 0;
	void *packed;

	window = model;
	OK(ucp_mem_map(context, &range, &memory));
	OK(ucp_rkey_pack(context, memory, &packed, &packed_len));
	OK(ucp_worker_get_address(worker, &address, &address_len));
	if (packed_len > sizeof(offer.rkey) || address_len > sizeof(offer.worker))
		errx(1, "the key or the address is too long");
	memcpy(offer.rkey, packed, packed_len);
	memcpy(offer.worker, address, address_len);
	tell(peer, &offer, sizeof(offer));

	while (!poll(&ready, 1, 1))
		ucp_worker_progress(worker);
	hear(peer, &passive, 1);
	tell(peer, &passive, 1);

	hear(peer, &model, sizeof(model));
	if (memcmp(&window, &model, sizeof(window)))
		errx(1, "the window is not as the initiator expects");
	tell(peer, &passive, 1);
}

static int meet(const char *address)
{
	struct sockaddr_in at = { AF_INET, htons(PORT), { address ? inet_addr(address) : 0 } };
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (address ? connect(fd, (void *)&at, sizeof(at)) :
		      bind(fd, (void *)&at, sizeof(at)) || listen(fd, 1))
		err(1, "port %d", PORT);
	return address ? fd : accept(fd, NULL, NULL);
}

int main(int argc, char **argv)
{
	ucp_params_t features = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64,
	};
	ucp_worker_params_t defaults = {};
	int peer = meet(argv[1]);

	memset(&model, GUARD, sizeof(model));
	OK(ucp_init(&features, NULL, &context));
	OK(ucp_worker_create(context, &defaults, &worker));
	(argv[1] ? initiator : target)(peer);
	puts("all correct");
	/* Everything is left for the driver to destroy, as after a crash. */
	return 0;
}
