site_name: polyana
site_description: Exact polyhedral analysis of loops in Python, C and MLIR
strict: true
use_directory_urls: false  # so that site/index.html opens from the disk
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/hooks.py:FenceExamples]
            docstring_style: google
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            inherited_members: true
            filters: ["!^_"]
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            line_length: 100
            show_source: false
            show_bases: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - By task:
          - guides/parallel.md
          - guides/c-file.md
          - guides/stencil.md
          - guides/tile-sizes.md
          - guides/paper.md
          - guides/search.md
      - Reading code:
          - reading-python.md
          - reading-c.md
          - mlir.md
          - openscop.md
      - Analysing:
          - dependences.md
          - counting.md
          - locality.md
          - crosscheck.md
      - Transforming:
          - transformations.md
          - automatic.md
          - tuning.md
          - tiling.md
          - storage.md
          - generated-code.md
          - running.md
      - Building your own:
          - ir.md
          - schedule-space.md
          - expressions.md
          - constraints.md
          - sparse.md
      - Tools:
          - notebooks.md
          - cli.md
  - Concepts:
      - concepts.md
      - architecture.md
  - Reference:
      - reference.md
      - reference/functions.md
      - reference/kernel.md
      - reference/schedule.md
      - reference/results.md
      - reference/algebra.md
      - reference/ir.md
      - reference/sparse.md
      - reference/errors.md
      - limits.md
      - performance.md
      - mlir-names.md
