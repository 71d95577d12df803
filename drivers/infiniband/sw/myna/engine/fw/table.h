/* SPDX-License-Identifier: GPL-2.0 */
/* Short names for the columns of the command tables. */
#ifndef MYNA_TABLE_H
#define MYNA_TABLE_H

#define NOTHING		MYNA_NAMES_NOTHING
#define LIST		MYNA_CMD_LIST
#define ALWAYS		MYNA_CMD_AFTER_FATAL
#define USER		MYNA_CMD_USER
#define SHARED		MYNA_CMD_SHARED
#define RAW		MYNA_CMD_RAW
#define ALONE		MYNA_CMD_ALONE
#define SIZE(layout)	MLX5_ST_SZ_BYTES(layout)

#endif
