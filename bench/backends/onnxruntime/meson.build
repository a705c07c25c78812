peer_sources = files(
  'backend.c',
  'environment.c',
  'export.c',
  'onnx_model.c',
  'operators.c',
  'protobuf.c',
  'values.c',
  'windows.c',
)

if get_option('onnxruntime') == 'system'
  peer_dep = dependency('libonnxruntime', version: '>=1.18', include_type: 'system')
else
  prefix = meson.project_source_root() / fs.expanduser(get_option('onnxruntime'))
  peer_dep = dependency('', required: false)
  # The layouts of a release archive, of `cmake --install`, and of conda-forge's package.
  foreach headers : ['include', 'include/onnxruntime', 'include/onnxruntime/core/session']
    foreach directory : [prefix / 'lib64', prefix / 'lib']
      if fs.is_file(directory / 'libonnxruntime.so') and fs.is_file(prefix / headers / 'onnxruntime_c_api.h')
        peer_dep = declare_dependency(
          compile_args: '-isystem' + prefix / headers,
          link_args: [directory / 'libonnxruntime.so', '-Wl,-rpath,' + directory],
        )
        # As for oneDNN: a process loads one C++ library, and conda's is the newer one.
        if fs.is_file(directory / 'libstdc++.so.6')
          executable_link_args += '-Wl,-rpath,' + directory
        endif
      endif
    endforeach
  endforeach
  if not peer_dep.found()
    error(
      '-Donnxruntime: @0@ is neither "system" nor a prefix with lib/libonnxruntime.so and onnxruntime_c_api.h under include/.'.format(get_option('onnxruntime')),
      'scripts/fetch-onnxruntime.sh makes one.',
    )
  endif
endif
