name: convbench gate
description: Builds a change and its base, and fails if a layer became slower or wrong

inputs:
  build:
    description: A shell command, run at the root of a work tree of each commit
    required: true
  plugin:
    description: Where the command leaves a plug-in
  xnnpack:
    description: Or where it leaves an XNNPACK build directory or prefix
  base:
    description: The commit to compare with. The default is a pull request's base, or the commit before a push
  options:
    description: Options of `convbench ab`, with quotes around those that have spaces
  allow-inconclusive:
    description: Pass, with a warning, if a regression is neither shown nor ruled out
    default: 'false'
  artifact-name:
    description: For the results. Each job of a workflow run needs its own
    default: convbench
  wheel:
    description: The path or URL of a wheel, in place of this release's, whose download needs `gh`

runs:
  using: composite
  steps:
    - name: Download the wheel
      if: inputs.wheel == ''
      shell: bash
      env:
        GH_REPO: ${{ github.action_repository }}
        GH_TOKEN: ${{ github.token }}
      run: |
        version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" "$GITHUB_ACTION_PATH/meson.build")
        gh release download "v$version" --clobber --pattern "*_$(uname -m).whl" --dir "$RUNNER_TEMP/convbench"
    - uses: actions/setup-python@v7
      id: python
      with:
        python-version: '3.x'
        update-environment: false
    - name: Install convbench
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        WHEEL: ${{ inputs.wheel }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/convbench/venv"
        "$RUNNER_TEMP/convbench/venv/bin/pip" install --quiet "${WHEEL:-$(echo "$RUNNER_TEMP"/convbench/*.whl)}"
    # For a pull request, HEAD is its merge into the base, which is HEAD's first parent.
    - uses: actions/checkout@v7
      with:
        path: .convbench-source
        fetch-depth: ${{ github.event_name == 'pull_request' && inputs.base == '' && 2 || 0 }}
        submodules: recursive
        persist-credentials: false
    - name: Gate
      shell: bash
      working-directory: .convbench-source
      env:
        BASE: ${{ inputs.base || (github.event_name == 'push' && !github.event.created && !github.event.forced && github.event.before) || 'HEAD^1' }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_PLUGIN: ${{ inputs.plugin }}
        INPUT_XNNPACK: ${{ inputs.xnnpack }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_ALLOW: ${{ inputs.allow-inconclusive == 'true' && '--allow-inconclusive' || '' }}
      run: |
        xargs "$RUNNER_TEMP/convbench/venv/bin/convbench" gate "$BASE" HEAD --build="$INPUT_BUILD" \
          ${INPUT_PLUGIN:+"--plugin=$INPUT_PLUGIN"} ${INPUT_XNNPACK:+"--xnnpack=$INPUT_XNNPACK"} \
          ${INPUT_ALLOW:+"$INPUT_ALLOW"} --out "$RUNNER_TEMP/convbench/out" -- <<<"$INPUT_OPTIONS"
    - uses: actions/upload-artifact@v7
      if: ${{ !cancelled() }}
      with:
        name: ${{ inputs.artifact-name }}
        path: |
          ${{ runner.temp }}/convbench/out/*.json
          ${{ runner.temp }}/convbench/out/report.html
