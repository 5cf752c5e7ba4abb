name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # For the Temporal server, which comes from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
        env:
          CHROMIUM_PATH: /usr/bin/google-chrome
