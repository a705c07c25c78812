# What gets installed besides the executable and its header.

root = meson.project_source_root()
package = root / 'scripts/convbench'
# A wheel's data goes to the root of the environment.
share = wheel ? get_option('datadir') / 'share' : get_option('datadir')
package_parent = wheel ? python.get_install_dir() : 'share/convbench'

list_caches = 'import os, sys; os.chdir(sys.argv[1]); [print(os.path.relpath(d + "/__pycache__")) for d, *_ in os.walk(".")]'
caches = run_command(build_python, '-c', list_caches, package, check: true)
install_subdir(package, install_dir: package_parent, exclude_directories: caches.stdout().split())
# The scripts find these under locations.get_data_root().
foreach directory, name : {
  '': 'pyproject.toml',
  'include': 'convbench.h',
  'bench/backends/xnnpack/scripts': 'library_files.py',
}
  install_data(root / directory / name, install_dir: package_parent / 'convbench' / directory)
endforeach
install_data(root / 'LICENSE', install_dir: share / 'doc/convbench')
install_data(root / 'results/report.schema.json', install_dir: share / 'convbench')

if not program and not wheel
  configure_file(
    input: 'launcher.in',
    output: 'convbench',
    configuration: {
      'PYTHON': build_python.full_path(),
      'ENTRY_POINT': f'"$directory/@scripts_from_bindir@/convbench/__main__.py"',
      'VERSION': meson.project_version(),
    },
    install_dir: get_option('bindir'),
  )
elif program and not meson.is_cross_build()
  foreach form, target : {
    'man': ['convbench.1', wheel ? share / 'man/man1' : get_option('mandir') / 'man1'],
    'bash': ['convbench', share / 'bash-completion/completions'],
    'zsh': ['_convbench', share / 'zsh/site-functions'],
    'fish': ['convbench.fish', share / 'fish/vendor_completions.d'],
  }
    custom_target(
      form,
      output: target[0],
      command: [convbench_exe, 'help', '--' + form],
      capture: true,
      install: true,
      install_dir: target[1],
    )
  endforeach
endif
