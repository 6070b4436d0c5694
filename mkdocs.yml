# The manual as a searchable site. After ./test: PYTHONPATH=python .venv/bin/mkdocs serve
site_name: Hedgefield
site_dir: target/site
use_directory_urls: false
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  /guide/draw.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: info

theme:
  name: material
  font: false # so that the site fetches nothing
  palette: { primary: blue grey, accent: blue }
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [site.css]

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Guide:
      - guide/epidemic.md
      - guide/banks.md
      - guide/simulator.md
      - tutorial.md
      - terms.md
  - Writing a model:
      - model-file.md
      - expressions.md
      - structure.md
      - uncertainty.md
      - data.md
      - calibration.md
      - models.md
  - Running it:
      - commands.md
      - compare.md
      - studies.md
      - python.md
  - MDPs and learning:
      - mdp.md
      - robust-mdp.md
      - simulators.md
      - learning.md
      - logs.md
      - average-cost.md
  - Looking up:
      - options.md
      - fields.md
      - api.md
      - policies.md
      - limits.md
  - Method notes:
      - worst-case.md
      - planning.md
      - grids.md
      - paths.md
      - verdicts.md
      - simulation.md
      - bounds.md
      - estimation.md
      - guarantees.md
      - paper.md
  - The project:
      - benchmarks.md
      - architecture.md
      - changelog.md
