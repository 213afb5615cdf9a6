name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: scripts/test

  versions:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { which: lowest, python: "3.11" }
          - { which: newest, python: "3.x" }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: scripts/versions ${{ matrix.which }}

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: ./
        with:
          options: --nodes 2
      - run: test "$(srun -N2 hostname | sort | xargs)" = "n1 n2"

  # Each distribution's own Slurm, installed by slurmbed into its official image.
  distribution:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        base:
          - rockylinux/rockylinux:9
          - almalinux:9
          - fedora:latest
          - opensuse/leap:15.6
          - ubuntu:24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: scripts/test --base ${{ matrix.base }}
