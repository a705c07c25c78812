# Searches the directory that the xnnpack option names. Sets
#   own_libraries         the dependencies found there, by name
#   xnnpack_files         the library files that contain XNNPACK itself
#   xnnpack_include_args  the compiler's arguments for the headers found there
#   xnnpack_source        its source directory, if that is known

xnnpack_scripts = meson.project_source_root() / 'bench/backends/xnnpack/scripts'
own_libraries = {}
xnnpack_files = []
xnnpack_include_args = []
xnnpack_source = ''
if get_option('xnnpack') == ''
  subdir_done()
endif

# A relative path starts at the top of this project.
search = run_command(
  build_python, '-B', xnnpack_scripts / 'library_files.py',
  meson.project_source_root() / fs.expanduser(get_option('xnnpack')), host_machine.cpu_family(),
  check: false,
)
if search.returncode() != 0
  error('-Dxnnpack: ' + search.stderr().strip())
endif

files = {}
libraries = {}
includes = {}
foreach line : search.stdout().strip().split('\n')
  fields = line.split('\t')
  name = fields[1]
  path = fields[2]
  if fields[0] == 'source'
    xnnpack_source = path
  elif fields[0] == 'header'
    xnnpack_include_args += '-isystem' + fs.parent(path)
    includes += {name: declare_dependency(compile_args: '-isystem' + fs.parent(path))}
  else
    files += {name: path}
    # An installed program, qemu-user and `bundle` find the library by this run path. As a new tag
    # it yields to a bundle's own directory.
    run_path = path.endswith('.so') ? ['-Wl,--enable-new-dtags', '-Wl,-rpath,' + fs.parent(path)] : []
    libraries += {name: declare_dependency(link_args: [path, run_path])}
  endif
endforeach

# XNNPACK must run on the thread pool that it was built with, and see the cpuinfo that we see.
foreach name : ['cpuinfo', 'pthreadpool']
  if name in includes
    # Without a file of its own, the library is part of a shared XNNPACK.
    holder = libraries.get(name, libraries['XNNPACK'])
    own_libraries += {name: declare_dependency(dependencies: [includes[name], holder, dependency('threads')])}
  endif
endforeach

parts = [includes['xnnpack']]
foreach name, file : files
  if name not in ['cpuinfo', 'pthreadpool']
    xnnpack_files += file
    parts += libraries[name]
  endif
endforeach
# Parts of it are C++. Android's C library has the log that it writes to.
foreach name : host_machine.system() == 'android' ? ['c++', 'log'] : ['stdc++']
  parts += cc.find_library(name)
endforeach
own_libraries += {'xnnpack': declare_dependency(dependencies: parts)}
