site_name: adjointfem
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^tape_(version|space|origin)$", "^__call__$"]
nav:
  - index.md
  - tutorial.md
  - gallery.md
  - from-firedrake.md
  - Models: [meshes.md, models.md, solvers.md, time-stepping.md]
  - Derivatives: [differentiation.md, checkpointing.md, observations.md, shape.md]
  - Answers: [optimisation.md, uncertainty.md, error-estimation.md]
  - Data in and out: [results.md, file-formats.md, ecosystem.md]
  - Reference: [api.md, limits.md, performance.md, architecture.md]
