site_name: judge
site_description: Measures hallucination in the outputs of language and vision models.
site_dir: build/site
strict: true
use_directory_urls: false

theme:
  name: material
  font: false # web fonts would be fetched from another host
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

plugins: [search]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/rag.md
      - guides/release.md
      - guides/benchmark.md
      - guides/table.md
      - guides/vision.md
      - guides/rubric.md
      - guides/judge.md
      - guides/scale.md
  - Running:
      - topics/input.md
      - topics/traces.md
      - topics/endpoints.md
      - topics/local.md
      - topics/runs.md
      - topics/scale.md
      - topics/python.md
  - Measuring:
      - topics/measures.md
      - topics/sentences.md
      - topics/detectors.md
      - topics/rubrics.md
      - topics/scorers.md
      - topics/protocols.md
      - topics/benchmarks.md
      - topics/pairs.md
      - topics/recipes.md
      - topics/rules.md
      - topics/captions.md
      - topics/chair.md
      - topics/tone.md
      - topics/tone-images.md
  - Reading results:
      - topics/report.md
      - topics/statistics.md
      - topics/ranking.md
      - topics/agree.md
      - topics/audit.md
  - Reference:
      - reference/commands.md
      - reference/measures.md
      - reference/rubric-keys.md
      - reference/python.md
      - reference/formats.md
      - glossary.md
  - The project:
      - validation.md
      - architecture.md
      - contributing.md
