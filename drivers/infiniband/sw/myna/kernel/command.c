// SPDX-License-Identifier: GPL-2.0
/* Passing commands to the engine. */
#include "nic.h"

#define COMMAND_TIMEOUT		(3 * HZ)

/**
 * myna_nic_exec() - run a command in the calling task, whose cgroup pays for what it creates
 * @nic: the adapter
 * @in: the command
 * @inlen: its length
 * @out: the reply
 * @outlen: its length
 *
 * Return: 0 if @out holds a reply, -EIO if the adapter is halted, or -ETIMEDOUT.
 */
int myna_nic_exec(struct myna_nic *nic, const void *in, u32 inlen, void *out, u32 outlen)
{
	bool answered;

	down_read(&nic->halt_lock);
	answered = !nic->halted && myna_engine_exec(&nic->eng, in, inlen, out, outlen);
	up_read(&nic->halt_lock);
	if (answered)
		return 0;

	/* Unless the adapter is halted, debugfs has asked it to stay silent. */
	return wait_event_timeout(nic->halt_wait, READ_ONCE(nic->halted), COMMAND_TIMEOUT) ?
	       -EIO : -ETIMEDOUT;
}

/* For myna_nic's own commands. Any status is -EIO, and a new object's number goes to @id. */
int myna_nic_run(struct myna_nic *nic, const void *in, u32 inlen, u32 *id)
{
	u32 out[MLX5_ST_SZ_DW(myna_obj_out)];
	int err;

	err = myna_nic_exec(nic, in, inlen, out, sizeof(out));
	if (err || MLX5_GET(myna_obj_out, out, status))
		return err ?: -EIO;

	if (id)
		*id = MLX5_GET(myna_obj_out, out, id);
	return 0;
}

/* Joins take the RTNL, under which other commands are issued, so no command waits for a join. */
int myna_nic_command(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen)
{
	struct myna_nic *nic = container_of(bus, struct myna_nic, bus);
	bool whole = inlen == MLX5_ST_SZ_BYTES(attach_to_mcg_in);
	bool attach = whole && MLX5_GET(myna_obj_in, in, opcode) == MLX5_CMD_OP_ATTACH_TO_MCG;
	bool detach = whole && MLX5_GET(myna_obj_in, in, opcode) == MLX5_CMD_OP_DETACH_FROM_MCG;
	bool obeyed;
	int err;

	err = attach ? myna_group_join(nic, in) : 0;
	if (err)
		return err;

	err = myna_nic_exec(nic, in, inlen, out, outlen);
	obeyed = !err && !MLX5_GET(myna_obj_out, out, status);
	if (obeyed ? detach : attach)
		myna_group_leave(nic, in);
	return err;
}
