site_name: agent-archetypes
site_description: Seven agent architectures, each a drop-in for create_agent
strict: true
hooks: [docs/hooks/fill_pages.py, docs/hooks/fill_reference.py]
plugins:
  - search:
      separator: '[\s\-,:;()\[\]"`/]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            docstring_section_style: list
            members_order: source
            filters: ["!^_"]
            line_length: 80
extra:
  generator: false
  results: !ENV [ARCHETYPES_SITE_RESULTS, benchmarks/results]
exclude_docs: hooks/
watch: [benchmarks, examples]
extra_css: [assets/theme.css, assets/graphs.css, assets/runs.css, assets/figures.css, assets/chooser.css]
extra_javascript: [assets/stepper.js, assets/chooser.js]
theme:
  name: material
  font: false
  favicon: assets/logo.svg
  logo: assets/logo.svg
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: {icon: material/weather-sunny, name: Switch to light}
validation:
  anchors: warn
markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed:
      alternate_style: true
  - toc:
      permalink: true
nav:
  - Home: index.md
  - Start:
      - install.md
      - how-it-works.md
  - Choose: choose.md
  - Archetypes:
      - archetypes/reflex.md
      - archetypes/react.md
      - archetypes/planner_executor.md
      - archetypes/self_ask.md
      - archetypes/reflection.md
      - archetypes/deep_research.md
      - archetypes/code_act.md
  - Guides:
      - guides/switch-from-create-agent.md
      - guides/write-tools.md
      - guides/select-tools.md
      - guides/context-approval-resume.md
      - guides/models.md
      - guides/roles.md
      - guides/hybrids.md
      - guides/compare.md
      - guides/logs.md
      - guides/race.md
      - guides/ci-gate.md
      - guides/testing.md
      - guides/add-an-archetype.md
  - Reference:
      - reference/python-api.md
      - reference/kit.md
      - reference/contract.md
      - reference/faults.md
      - reference/command-line.md
      - reference/tools.md
      - reference/services.md
      - reference/mcp.md
      - reference/comparison.md
      - reference/scoring.md
      - reference/recommendation.md
      - reference/formats.md
      - suite.md
  - Results:
      - results.md
      - side-by-side.md
  - Contributing: architecture.md
