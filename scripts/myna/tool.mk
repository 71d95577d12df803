# SPDX-License-Identifier: GPL-2.0
# The myna command.

VERSION := $(shell sed -n 's/^PACKAGE_VERSION=//p' scripts/packaging/dkms.conf)
TOOL_SOURCES := $(wildcard scripts/myna/*.c)
TOOL_INPUTS := $(TOOL_SOURCES) $(wildcard scripts/myna/*.h) build/tool/causes.h \
	       scripts/packaging/dkms.conf
TOOL_FLAGS := -O2 -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 \
	      -DVERSION='"$(VERSION)"' -Ibuild/tool

PROGRAMS += build/myna

.PHONY: tool
tool: ## build the myna command, as build/myna
	@scripts/build/packages tool
	@$(MAKE) -s build/myna

build/myna: $(TOOL_INPUTS)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(TOOL_SOURCES) -lmnl -ljansson

# The texts of the error causes. The header itself needs the kernel's.
build/tool/causes.h: include/myna/ifc.h scripts/myna/tool.mk
	@mkdir -p $(@D)
	sed -En '/define MYNA_CAUSES/,/^$$/s/.*X\(\w+, ([1-9][0-9]*), (".*")\).*/[\1] = \2,/p' $< >$@
