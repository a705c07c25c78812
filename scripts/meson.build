wheel = get_option('wheel')
python = import('python').find_installation(required: wheel)
use_python = python.found() and not meson.is_cross_build()
build_python = use_python ? python : find_program('python3', native: true)

# A wheel has the program inside its package, where auditwheel can give it its libraries.
program_prefix = wheel ? python.get_install_dir() / 'convbench/program' : ''
program_directory = wheel ? program_prefix / 'bin' : get_option('bindir')

# Relative to the executable, so that an installed tree can be moved.
prefix_from_bindir = '.'
foreach part : (wheel ? 'bin' : get_option('bindir')).split('/')
  prefix_from_bindir = prefix_from_bindir / '..'
endforeach
scripts_from_bindir = prefix_from_bindir / (wheel ? '../..' : 'share/convbench')

locations = configuration_data()
locations.set_quoted('CONFIGURED_PYTHON', use_python ? python.full_path() : '')
locations.set_quoted('INSTALLED_SCRIPTS', scripts_from_bindir)
locations.set_quoted('SOURCE_SCRIPTS', meson.current_source_dir())

command_table = custom_target(
  input: 'command_table.py',
  output: 'command_table.h',
  depfile: 'command_table.d',
  command: [build_python, '-B', '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
)
scripts_dep = declare_dependency(
  sources: [configure_file(output: 'locations.h', configuration: locations), command_table],
)
