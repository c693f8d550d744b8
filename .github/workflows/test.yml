name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    # A new pi can break this package without any change here.
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  linux:
    name: Linux, ${{ matrix.pi }} pi
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        pi: [pinned, newest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Let bubblewrap make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Put the newest pi in the lock file
        if: matrix.pi == 'newest'
        run: npm install --package-lock-only --save-dev --save-exact @earendil-works/pi-{agent-core,ai,coding-agent,tui}@latest
      - run: .ci/run
      - run: npm run test:macos

  macos:
    name: macOS
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: brew install tmux
      - run: npm ci
      # With CI set, a test that needs one of Linux's programs would fail instead of skipping.
      - run: env -u CI npm test
