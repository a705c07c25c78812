# Finds the libraries that the program is built on, each as NAME_dep.

fs = import('fs')
missing = '@0@ is missing. Its package on Debian and Ubuntu is @1@.'

foreach name, package : {'jansson': 'libjansson-dev', 'benchmark': 'libbenchmark-dev'}
  found = dependency(name, required: false)
  if not found.found()
    error(missing.format(name, package))
  endif
  set_variable(name + '_dep', found)
endforeach

subdir('xnnpack')

# These have no pkg-config file. The user's XNNPACK may have brought some of them along.
foreach name, library : {
  'pfm': ['pfm', 'perfmon/pfmlib.h', 'libpfm4-dev'],
  'cpuinfo': ['cpuinfo', 'cpuinfo.h', 'libcpuinfo-dev'],
  'pthreadpool': ['pthreadpool', 'pthreadpool.h', 'libpthreadpool-dev'],
  'xnnpack': ['XNNPACK', 'xnnpack.h', 'libxnnpack-dev'],
}
  if name in own_libraries
    found = own_libraries[name]
  else
    found = cc.find_library(library[0], has_headers: library[1], required: false)
  endif
  if not found.found()
    error(missing.format(library[0], library[2]))
  endif
  set_variable(name + '_dep', found)
endforeach
xnnpack_dep = declare_dependency(dependencies: [xnnpack_dep, cpuinfo_dep, pthreadpool_dep])

if xnnpack_files.length() == 0
  xnnpack_files = [run_command(cc.cmd_array(), get_option('c_link_args'), '-print-file-name=libXNNPACK.so', check: true).stdout().strip()]
elif not cc.has_function('xnn_initialize', dependencies: [xnnpack_dep, base_dep])
  error(
    '-Dxnnpack: @0@ does not link into a program for @1@.'.format(xnnpack_files[0], host_machine.cpu_family()),
    'Was it built for another target? The linker\'s message is in the log.',
  )
endif
