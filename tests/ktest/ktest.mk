# SPDX-License-Identifier: GPL-2.0
# Kernel verbs through the real adapter. scripts/build/build-modules builds myna_ktest.ko.

TEST += ktest
