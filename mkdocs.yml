# `make docs` builds the manual into site/. The site fetches nothing from other hosts.
site_name: spacy_dpstruct
site_description: Exact structured prediction for spaCy
use_directory_urls: false # so that links work in a copy on disk too
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, spacy_dpstruct]

nav:
  - Home: index.md
  - Guides:
      - ready-pipeline.md
      - leaving-en-core-web-sm.md
      - benepar.md
      - who-did-what.md
      - entities.md
      - ud-parser.md
      - distillation.md
      - structures.md
      - deploy.md
  - Topics:
      - components.md
      - layers.md
      - transformers.md
      - formats.md
      - scale.md
      - project.md
      - probabilities.md
      - constraints.md
      - partial-labels.md
      - trees.md
      - roles.md
      - words.md
      - stock-pipelines.md
      - gpu.md
  - Reference:
      - commands.md
      - reference/components.md
      - reference/layers.md
      - reference/training.md
      - reference/python.md
      - reference/structures.md
  - Results:
      - results.md
      - models.md
      - decoder-speed.md
  - Project:
      - changelog.md
      - contributing.md
      - architecture.md
      - sample.md

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site.css]
extra_javascript: [site.js]

hooks: [scripts/site_pages.py]

plugins:
  - search:
      # Also split at dots, so that "BiLSTM" finds spacy_dpstruct.BiLSTM.v1.
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/site_reference.py]
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            filters: public
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_root_full_path: false
            show_root_toc_entry: false
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub gives, so that one link serves the site and the repository.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
