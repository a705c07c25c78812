# The optional peers, each with the value that a message suggests for its option. A peer's
# directory has its name, and its meson.build sets peer_sources and peer_dep.
optional_peers = {
  'onednn': 'system',
  'onnxruntime': 'PREFIX',
  'kleidiai': 'system',
}

subdir('xnnpack')

peer_rows = []
foreach name, value : optional_peers
  # Bundles share one cross-compiled executable, and differ in their modules.
  is_enabled = get_option(name) != '' or meson.is_cross_build()
  hint = f'build with -D@name@=@value@'
  if meson.is_cross_build() and name != 'onednn'
    hint = f'make the bundle with --@name@ default'
  elif get_option(name) != ''
    hint = 'run convbench from its build directory or installation, which has the module'
  endif
  peer_rows += 'OPTIONAL_PEER("@0@", @1@, "@2@")'.format(name, is_enabled, hint)
endforeach
module_config = configuration_data({'OPTIONAL_PEERS': ' '.join(peer_rows)})
module_config.set_quoted('INSTALLED_MODULES', prefix_from_bindir / 'lib/convbench')
configure_file(output: 'module_config.h', configuration: module_config)
# A wheel's data goes to the root of the environment.
module_directory = program_prefix / 'lib/convbench'

# Modules link their own copies of these.
support_sources = files('arena.c', 'build_id.c', 'elf_file.c', 'library_origin.c')
backends_sources = files(
  'backends.c',
  'module.c',
  'native.c',
  'plugin.c',
  'reference.c',
)
backends_needs = [base_dep, graph_dep, reference_dep, kernels_dep, host_dep, xnnpack_dep, cc.find_library('dl', required: false)]

backends_lib = static_library(
  'backends',
  [backends_sources, support_sources, xnnpack_sources],
  c_args: xnnpack_args,
  dependencies: backends_needs,
)
support_objects = backends_lib.extract_objects(support_sources)

# What the executable looks for at run time: see module.c.
backend_modules = []
executable_link_args = []
foreach name, value : optional_peers
  if get_option(name) != ''
    subdir(name)
    backend_modules += shared_module(
      name,
      peer_sources,
      objects: support_objects,
      dependencies: [base_dep, graph_dep, reference_dep, peer_dep],
      name_prefix: '',
      install: true,
      install_dir: module_directory,
    )
  endif
endforeach
if not meson.is_cross_build()
  backend_modules += custom_target(
    output: 'xnnpack.pyz',
    input: [
      xnnpack_module_sources,
      support_objects,
      graph_lib.extract_all_objects(recursive: false),
      reference_lib.extract_all_objects(recursive: false),
      host_lib.extract_all_objects(recursive: false),
    ],
    depfile: 'xnnpack.pyz.d',
    command: [
      build_python, '-B', files('xnnpack/scripts/pack_adapter.py'), '@OUTPUT@', '@DEPFILE@', '@INPUT@',
      '--compiler=' + ','.join(cc.cmd_array()),
      '--flags=' + ','.join(xnnpack_module_flags),
    ],
    install: true,
    install_dir: module_directory,
  )
endif

backends_dep = declare_dependency(
  link_with: backends_lib,
  link_args: [
    # A plug-in must use the pthreadpool that made the pool, even if that is linked statically.
    '-Wl,--export-dynamic-symbol=pthreadpool_*',
    '-Wl,--export-dynamic-symbol=convbench_get_thread_affinities',
    executable_link_args,
  ],
  dependencies: backends_needs,
)

install_headers(meson.project_source_root() / 'include/convbench.h')
