# `make docs` builds the manual into build/site; `.venv/bin/mkdocs serve` shows it as you edit.
site_name: loopwright
site_description: Plain loop nests, made fast by proved rewrites
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false  # so that a page loads nothing from elsewhere
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - navigation.tabs.sticky
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light theme}

extra_css: [style.css]

plugins: [search]
hooks:
  - tools/manual/reference.py
  - tools/manual/spelling.py

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Getting started: index.md
      - exo.md
      - halide.md
  - Tutorials:
      - sgemm.md
      - gpu-tutorial.md
      - operators.md
      - adding-a-target.md
  - Guides:
      - Scheduling:
          - interactive.md
          - trace.md
          - auto-schedule.md
          - vectorize.md
          - threads.md
          - dense.md
          - stdlib.md
          - tuning.md
          - cost.md
      - Other ways to write a kernel:
          - tensor.md
          - builder.md
      - Running and shipping:
          - running.md
          - frameworks.md
          - building.md
          - testing.md
      - apps.md
  - Targets:
      - All targets: targets.md
      - CPUs:
          - machines.md
          - x86.md
          - arm.md
          - riscv.md
      - GPUs:
          - gpu-model.md
          - gpu-schedules.md
          - cuda.md
          - cuda-running.md
          - vulkan.md
      - Accelerators:
          - tpu.md
          - pallas.md
          - accelerator-schedules.md
          - gemmini.md
          - tenstorrent.md
  - Reference:
      - language.md
      - cursors.md
      - Primitives:
          - primitives/README.md
          - primitives/loops.md
          - primitives/nesting.md
          - primitives/statements.md
          - primitives/buffers.md
          - primitives/producers.md
          - primitives/dimensions.md
          - primitives/calls.md
          - primitives/combinators.md
      - inspection.md
      - errors.md
      - hardware.md
      - layouts.md
      - c-output.md
      - command-line.md
      - formats.md
      - api.md  # tools/manual/reference.py adds a page for each module
  - Background:
      - trust.md
      - performance.md
      - scheduling-speed.md
      - fuzzing.md
      - architecture.md
