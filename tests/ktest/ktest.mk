# SPDX-License-Identifier: GPL-2.0
# Kernel verbs through the real adapter. scripts/build-modules builds myna_ktest.ko.

TEST += ktest
TEST_LONG += ktest@6.1
TEST_DEBUG += ktest
