// SPDX-License-Identifier: GPL-2.0
/* A function's life: its making, its resets, and its end. */
#include <stdlib.h>
#include "card.h"

/* No UAR has a page: every store to one arrives as a message. */
int myna_env_uar_create(struct myna_uar *uar)
{
	return 0;
}

void myna_env_uar_destroy(struct myna_uar *uar)
{
}

void myna_env_uar_delivered(struct myna_uar *uar)
{
}

/* The switch looks into the GID table itself, so a GID needs no interface. */
int myna_env_set_gid(struct myna_engine *eng, u8 index, const union ib_gid *gid,
		     u64 netns_cookie, u32 ifindex)
{
	return 0;
}

/* The driver that made the objects is gone, and may have reused their memory: no DMA is done. */
void card_firmware_reset(struct card_function *fn)
{
	bool bus_master = fn->bus_master;

	fn->rung_slots = 0;
	fn->bus_master = false;
	myna_hca_reset(&fn->hca);
	fn->bus_master = bus_master;
	fn->pending = 0;
	fn->mute = false;
	card_switch_forget(&fn->port);
}

/* A function-level reset. The DMA maps and the eventfds are QEMU's, and stay. */
void card_function_reset(struct card_function *fn)
{
	card_firmware_reset(fn);
	card_config_reset(fn);
	fn->command_queue = 0;
	fn->interface_state = MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED;
}

struct card_function *card_function_new(const char *name, unsigned int index, const u8 *mac)
{
	struct card_function *fn = calloc(1, sizeof(*fn));

	if (!fn || myna_hca_init(&fn->hca, mac)) {
		free(fn);
		return NULL;
	}

	fn->hca.eng.no_vendor_commands = !card_options.vendor_commands;
	fn->hca.has_memic = card_options.device_memory;
	fn->name = name;
	fn->index = index;
	fn->listener.fd = -1;
	fn->client.watch.fd = -1;
	fn->port.fn = fn;
	fn->port.name = name;
	myna_task_init(&fn->client.task, card_client_resume);
	memset(fn->vectors, -1, sizeof(fn->vectors));
	INIT_LIST_HEAD(&fn->dma.files);
	card_switch_add(&fn->port);
	card_function_reset(fn);
	return fn;
}

void card_function_free(struct card_function *fn)
{
	card_watch_close(&fn->listener);
	card_disconnect(fn);
	myna_task_stop(&fn->client.task);
	card_switch_remove(&fn->port);
	myna_engine_cleanup(&fn->hca.eng);
	free(fn);
}
