# Packaging only: the Fortran is compiled by fortlane.load, for the machine that runs it.
project('fortlane', version: files('bridge/fortlane/VERSION'), meson_version: '>=1.4')

packages = import('python').find_installation(pure: true).get_install_dir()

# fortlane/resources.py looks for include/ and fortran/ side by side under share/.
destinations = {
  'bridge/fortlane': packages,
  'py/fortlane_apps': packages,
  'include': packages / 'fortlane' / 'share',
  'fortran': packages / 'fortlane' / 'share',
}

foreach folder, destination : destinations
  # exclude_directories takes no patterns, so list the bytecode folders that a used checkout holds.
  bytecode = run_command(
    import('python').find_installation(),
    '-c', 'import glob, sys; print(*glob.glob("**/__pycache__", root_dir=sys.argv[1], recursive=True))',
    meson.project_source_root() / folder,
    check: true,
  ).stdout().split()
  install_subdir(folder, install_dir: destination, exclude_directories: bytecode, install_tag: 'python-runtime')
endforeach
