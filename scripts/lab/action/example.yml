# SPDX-License-Identifier: GPL-2.0
# A workflow that uses the action, in a project that has myna as its submodule "myna".
on: push
jobs:
  rdma:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: ./myna/scripts/lab/action
        with:
          options: --hosts 2 --timeout 10m
          run: ./test.sh
