# Tests the project, and publishes the bundle and the wheels: as artifacts of each run, and with each release.
name: Test and bundle

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: gcc:16
      # The tests put adb and their emulated phones into namespaces of their own.
      options: --init --privileged
    steps:
      - name: Let the build read its commit
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Test
        run: scripts/test.sh
      - name: Make the bundle
        run: build/convbench bundle -o convbench-aarch64.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: convbench-aarch64
          path: convbench-aarch64.tar.gz
          if-no-files-found: error

  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    container: debian:12 # for glibc 2.36
    steps:
      - name: Let the build read its commit
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Make the wheel
        run: scripts/wheel.sh dist
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/convbench" verify --filter b04
      - uses: actions/upload-artifact@v7
        with:
          name: convbench-wheel-${{ runner.arch }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [bundle, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Attach the bundle and the wheels to the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum convbench-aarch64.tar.gz >convbench-aarch64.tar.gz.sha256
          gh release view "$GITHUB_REF_NAME" >/dev/null ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber convbench-aarch64.tar.gz* ./*.whl
