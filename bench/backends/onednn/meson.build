peer_sources = files('backend.c', 'omp_threads.c', 'primitives.c')

if get_option('onednn') == 'system'
  peer_dep = cc.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.h', required: false)
  if not peer_dep.found()
    error(missing.format('oneDNN', 'libdnnl-dev'))
  endif
else
  prefix = meson.project_source_root() / fs.expanduser(get_option('onednn'))
  peer_dep = dependency('', required: false)
  foreach suffix : ['.a', '.so']
    foreach directory : [prefix / 'lib64', prefix / 'lib']
      if fs.is_file(directory / 'libdnnl' + suffix) and fs.is_file(prefix / 'include/oneapi/dnnl/dnnl.h')
        # A shared oneDNN brings its own OpenMP runtime.
        runtime = suffix == '.so' ? ['-Wl,-rpath,' + directory] : ['-lstdc++', '-fopenmp']
        # A prefix such as conda's has the newer C++ library that its oneDNN needs. A process loads
        # only one, so the executable must start with it.
        if suffix == '.so' and fs.is_file(directory / 'libstdc++.so.6')
          executable_link_args += '-Wl,-rpath,' + directory
        endif
        peer_dep = declare_dependency(
          compile_args: '-isystem' + prefix / 'include',
          link_args: [directory / 'libdnnl' + suffix, runtime],
        )
      endif
    endforeach
  endforeach
  if not peer_dep.found()
    error('-Donednn: @0@ is neither "system" nor an install prefix with lib/libdnnl and include/oneapi/dnnl'.format(get_option('onednn')))
  endif
endif

if not cc.compiles(
  '''#include <oneapi/dnnl/dnnl.h>
  _Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP || DNNL_CPU_RUNTIME == DNNL_RUNTIME_SEQ, "");''',
  dependencies: peer_dep,
  name: 'oneDNN on OpenMP or on one thread',
)
  error('-Donednn: convbench can pin and count only OpenMP\'s threads. Use a build with ONEDNN_CPU_RUNTIME=OMP or SEQ.')
endif
