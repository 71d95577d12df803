# SPDX-License-Identifier: GPL-2.0
# Tests of the myna command, of what it shows, and of installation.

TEST += decode inspect inject
TEST_WIDE += packaging
RUN_decode := tests/tool/decode.sh
RUN_packaging := tests/tool/packaging.sh
PROGRAMS += build/tests/myna-asan

build/tests/myna-asan: $(wildcard scripts/myna/*.[ch]) build/tool/causes.h
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) -Werror -g -fsanitize=address,undefined -fno-sanitize-recover=all \
		-o $@ $(TOOL_SOURCES) -lmnl -ljansson
