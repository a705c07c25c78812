detection = run_command(
  build_python, '-B', xnnpack_scripts / 'api_flags.py',
  xnnpack_files[0], cc.cmd_array(), get_option('c_args'), xnnpack_include_args,
  check: false,
)
if detection.returncode() != 0
  error(detection.stderr().strip())
endif
xnnpack_args = detection.stdout().split()

xnnpack_adapter_sources = files(
  'backend.c',
  'capabilities.c',
  'converted_graph.c',
  'graph_builder.c',
  'instance.c',
  'kernel_name.c',
  'library.c',
  'lower_movement.c',
  'lowering.c',
  'operators.c',
  'operators_current.c',
  'operators_old.c',
  'probe.c',
  'runtime.c',
  'runtime_nodes.c',
)
xnnpack_sources = [
  xnnpack_adapter_sources,
  custom_target(
    output: 'linked_version.c',
    command: [build_python, '-B', files('scripts/version.py'), '@OUTPUT@', xnnpack_source, xnnpack_files],
    depend_files: xnnpack_files,
  ),
]

# pool.c is compiled again because it depends on the version of pthreadpool.
xnnpack_module_sources = xnnpack_adapter_sources + files('module.c', '../../host/pool.c')
xnnpack_module_flags = ['-std=c2x', '-O2', '-DNDEBUG', '-D_GNU_SOURCE', '-fPIC', '-I.', '-Iinclude'] + code_flags
