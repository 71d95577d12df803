// SPDX-License-Identifier: GPL-2.0
/*
 * Interrupts. Most are raised on the spot. Those of a CQ that asks for it are
 * steered as a card's would be: vector N + 1 goes to CPU N.
 */
#include <linux/smp.h>
#include "nic.h"

static void raise(void *data)
{
	struct myna_vector *vector = data;
	struct myna_nic *nic = vector->nic;

	nic->interrupt(nic->interrupt_data, vector - nic->vectors);
}

void myna_env_interrupt(struct myna_engine *eng, unsigned int n, bool steer)
{
	struct myna_vector *vector = &myna_nic_of(eng)->vectors[n];

	if (!steer) {
		raise(vector);
		return;
	}

	/*
	 * A call that is refused as busy has yet to start, and so will see this event.
	 * This pairs with the barrier in the handler's scheduling of its work.
	 */
	smp_mb();
	if (smp_call_function_single_async(n - 1, &vector->call) == -ENXIO)
		raise(vector);
}

void myna_irq_start(struct myna_nic *nic, void (*handler)(void *data, unsigned int vector),
		    void *data)
{
	nic->interrupt = handler;
	nic->interrupt_data = data;
	for (int i = 0; i < ARRAY_SIZE(nic->vectors); i++) {
		nic->vectors[i].nic = nic;
		INIT_CSD(&nic->vectors[i].call, raise, &nic->vectors[i]);
	}
}

/* Wait until the interrupts on their way have begun, and then until they have ended. */
void myna_irq_sync(void)
{
	kick_all_cpus_sync();
	synchronize_rcu_expedited();
}
