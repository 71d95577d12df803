# SPDX-License-Identifier: GPL-2.0
name: myna-lab
description: Run a command on a cluster of QEMU guests that have RDMA adapters

inputs:
  run:
    description: The shell command, which runs on host1
    required: true
  options:
    description: Options of myna-lab, such as --hosts 2 --device card
    default: ''

runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ~/.cache/myna
        key: myna-lab-${{ runner.os }}-${{ github.job }}-${{ github.run_id }}
        restore-keys: myna-lab-${{ runner.os }}-${{ github.job }}-
    - name: Install myna-lab
      shell: bash
      run: make -C "$GITHUB_ACTION_PATH/../../.." install-lab PREFIX="$RUNNER_TEMP/myna-lab"
    - name: Run the command
      shell: bash
      env:
        LAB_COMMAND: ${{ inputs.run }}
        LAB_OPTIONS: ${{ inputs.options }}
      run: |
        read -ra options <<<"$LAB_OPTIONS"
        "$RUNNER_TEMP/myna-lab/bin/myna-lab" run "${options[@]}" -- bash -ec "$LAB_COMMAND"
