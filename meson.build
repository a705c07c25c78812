project(
  'convbench',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  # c2x is C23, under the name that Debian 12's meson knows. It knows none for C++23.
  default_options: ['buildtype=release', 'c_std=c2x', 'warning_level=2', 'b_ndebug=if-release'],
)

subdir('scripts')
program = get_option('program').require(host_machine.system() in ['linux', 'android']).allowed()
if not program
  subdir('packaging')
  subdir_done()
endif

add_languages('c', 'cpp', native: false)
cc = meson.get_compiler('c')
foreach compiler : [cc, meson.get_compiler('cpp')]
  if not compiler.version().version_compare(compiler.get_id() == 'gcc' ? '>=16' : '>=22')
    error(
      'convbench needs GCC 16 or Clang 22, and this is @0@ @1@.'.format(compiler.get_id(), compiler.version()),
      'CC and CXX name other compilers; Debian 12 and 13 have the package clang-22.',
    )
  endif
endforeach

# Aligned code keeps an unrelated edit from moving a kernel's time.
code_flags = ['-falign-functions=64', '-falign-loops=64']
whole_pages = ['-include', meson.project_source_root() / 'include/whole_pages.h']
add_project_arguments(code_flags, whole_pages, '-D_GNU_SOURCE', language: ['c', 'cpp'])
add_project_arguments('-Wshadow', '-Wmissing-prototypes', '-Wno-missing-field-initializers', language: 'c')
# Not every GCC asks for one, and without it each worker has to digest the executable.
add_project_link_arguments('-Wl,--build-id', language: ['c', 'cpp'])

base_dep = declare_dependency(
  include_directories: include_directories('.', 'include'),
  dependencies: [cc.find_library('m'), dependency('threads')],
)

subdir('bench/libraries')
subdir('models')
subdir('kernels')
subdir('bench')

# Linked as objects, all of our code comes before a static XNNPACK, which then starts on a 4 KB
# boundary. From archives, the linker would mix the two in whatever order it found them needed.
objects = []
foreach part : [graph_lib, models_lib, reference_lib, kernels_lib, host_lib, backends_lib, verify_lib] + bench_libraries + isa_libraries
  objects += part.extract_all_objects(recursive: false)
endforeach
# Declared here, so that it lands at the top of the build directory.
convbench_exe = executable('convbench', cli_sources, objects: objects, dependencies: convbench_deps, link_depends: backend_modules, install: true, install_dir: program_directory)

subdir('packaging')
subdir('scripts/benchmarks')
if get_option('tests')
  subdir('tests')
endif
