name: Performance gate

# `pull_request` gives a fork's code a read-only token and no secrets; a job summary needs neither.
on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: gcc:16
    timeout-minutes: 30
    steps:
      # HEAD is the pull request merged into its base, which is HEAD's first parent.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Measure the base against the merge
        run: |
          git config --global --add safe.directory '*'
          scripts/ci.sh gate HEAD^1 HEAD
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate-${{ matrix.runner }}
          path: |
            build-ci/*.json
            build-ci/report.html
