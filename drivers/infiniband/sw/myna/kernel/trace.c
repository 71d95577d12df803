// SPDX-License-Identifier: GPL-2.0
/* The bodies of the tracepoints. */
#include "nic.h"

#define CREATE_TRACE_POINTS
#include "trace.h"
