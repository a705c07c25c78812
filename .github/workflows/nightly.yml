name: Nightly history

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: write # for the branch that holds the reports

concurrency: nightly

jobs:
  nightly:
    strategy:
      fail-fast: false
      max-parallel: 1 # both push to one branch
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: gcc:16
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - name: Measure, and add the report to the history
        run: |
          git config --global --add safe.directory '*'
          scripts/ci.sh nightly HEAD --branch benchmark-history
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: history-${{ matrix.runner }}
          path: build-ci/report.html
