site_name: fortlane
site_dir: build/site
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/

theme:
  name: readthedocs
  hljs_languages: [fortran, llvm]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [bridge]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]

nav:
  - README.md
  - Guide:
      - guide/install.md
      - guide/init.md
      - guide/python.md
      - guide/ops.md
      - guide/verifying.md
      - guide/bits.md
      - guide/containers.md
      - guide/numba.md
      - guide/parallel.md
      - guide/gpu.md
      - guide/shipping.md
  - Reference:
      - reference/manifest.md
      - reference/command-line.md
      - reference/api.md
      - reference/types.md
      - reference/fortran.md
      - reference/intrinsics.md
      - reference/reports.md
      - reference/concurrency.md
      - reference/checkpoints.md
      - reference/standalone.md
      - reference/from-f2py-or-cabana.md
  - Applications:
      - apps/README.md
      - apps/tutorial.md
      - apps/xgc.md
      - apps/euterpe.md
      - apps/mhd.md
      - apps/fem.md
      - apps/dslash.md
  - Benchmarks:
      - benchmarks/performance.md
      - benchmarks/overheads.md
      - benchmarks/applications.md
  - Internals:
      - internals/README.md
      - internals/glossary.md
      - internals/passes.md
      - internals/lanes.md
      - internals/exact-maths.md
      - internals/run-time.md
      - internals/scheduling.md
      - internals/gpu.md
      - internals/verify.md
      - internals/builds.md
      - internals/extending.md
