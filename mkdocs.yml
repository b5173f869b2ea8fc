site_name: Dragoman
site_description: The Transformer of "Attention Is All You Need" as a translation toolkit
site_dir: build/site
use_directory_urls: false  # So the pages also open straight from disk. Only the search needs `mkdocs serve`.
exclude_docs: /tools/
hooks: [docs/tools/repository_pages.py]

# This theme comes with MkDocs. With its highlighter off, the site loads nothing from other hosts.
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]
markdown_extensions:
  - codehilite: {noclasses: true, guess_lang: false}
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - install.md
      - repository/CHANGELOG.md
  - Translating:
      - guides/files.md
      - guides/pdf.md
      - guides/speech.md
      - guides/sync.md
      - guides/glossaries-and-memories.md
      - guides/warnings.md
      - guides/python.md
      - guides/serving.md
      - guides/deploying.md
      - guides/bulk.md
  - Training:
      - guides/training.md
      - guides/fine-tuning.md
      - guides/evaluation.md
      - repository/recipes/README.md
  - The paper:
      - paper.md
      - experiments.md
      - parsing.md
      - paper-gpu.md
  - Reference:
      - reference/command-line.md
      - reference/python.md
      - reference/formats.md
      - reference/catalogues.md
      - reference/markup.md
      - reference/office.md
      - reference/pdf.md
      - reference/project-files.md
      - reference/http.md
      - reference/models.md
      - reference/training-settings.md
      - reference/stored-formats.md
  - How it works:
      - text-handling.md
      - steering.md
      - speech.md
      - engine.md
  - Results:
      - results.md
      - untested.md
  - Contributing:
      - architecture.md
      - libraries.md
      - contributing.md
      - repository/tests/README.md
      - repository/benchmarks/README.md
