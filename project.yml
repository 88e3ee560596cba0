title: Train a spacy_dpstruct pipeline
description: >-
  Converts a corpus, trains a pipeline, prints its scores and builds a wheel. By default it trains all four
  components on the small model-labelled sample in assets/, without a network. See docs/project.md.

# Set these on the command line, after the project's folder:
#   spacy project run all . --vars.corpus propbank-ewt
vars:
  # sample (the default), or another of those that `spacy dpstruct corpus` lists
  corpus: ""
  # A folder that already holds the corpus's files. Without it, a public corpus is downloaded.
  folder: ""

  # Your own files, in place of a named corpus. Without `test`, the dev file is scored.
  train: ""
  dev: ""
  test: ""
  # conllu, columns, brackets, propbank, words, jsonl, brat or webanno
  format: ""
  # For column files that do not have the word first and the span tag last, such as _,word,ents
  columns: ""
  # A spaCy language code. Without it, the config's.
  lang: ""

  # A name that `spacy dpstruct config` lists, or a path. Without it, the one that suits the corpus.
  config: ""
  # 0 leaves it to the config, with fewer steps for a small corpus (300 for the sample).
  max_steps: 0
  # A pipeline with static vectors, such as en_core_web_lg. For `table`, that one is the default.
  vectors: ""
  # A Hugging Face model to encode with, such as FacebookAI/roberta-base
  transformer: ""

  # For `table`: transformers, entities, nested, words, roles, parsers, crossing or classical; and perhaps some rows.
  # Its `folder` holds a folder for each corpus that you have already.
  table: entities
  rows: ""

directories: [corpus, training, metrics, packages]

workflows:
  all: [convert, train, evaluate, package]
  compare: [convert, benchmark]

# No command lists outputs, so none is ever skipped: the lock file sees neither the files that the variables
# name nor the plugin's code, and would keep stale results.
commands:
  - name: convert
    help: Write corpus/*.spacy with `spacy dpstruct corpus`, or with `convert` for your own files
    script:
      - >-
        python -m scripts.convert --corpus "${vars.corpus}" --folder "${vars.folder}"
        --train "${vars.train}" --dev "${vars.dev}" --test "${vars.test}"
        --format "${vars.format}" --columns "${vars.columns}" --lang "${vars.lang}"

  - name: train
    help: Write a config with `spacy dpstruct config`, and train it into training/model-best
    script:
      - >-
        python -m scripts.train --config "${vars.config}" --max-steps ${vars.max_steps}
        --vectors "${vars.vectors}" --transformer "${vars.transformer}"

  - name: evaluate
    help: Score the pipeline on the test set, given its words and sentences, into metrics/scores.json
    deps: [training/model-best, corpus/test.spacy]
    script:
      - >-
        python -m spacy dpstruct evaluate training/model-best corpus/test.spacy
        --gold-words --gold-sentences --no-by-label --output metrics/scores.json

  - name: package
    help: Build a wheel of the pipeline in packages/
    deps: [training/model-best]
    script:
      - python -m scripts.package

  - name: benchmark
    help: Train stock spaCy and our config on a treebank or an entity corpus, and print them side by side
    deps: [corpus/train.spacy]
    script:
      - python -m benchmarks.training.compare corpus training/benchmark

  - name: table
    help: Train and score the models of a table in docs/models.md, and print it
    script:
      - >-
        python -m benchmarks.training.tables ${vars.table} --rows "${vars.rows}" --folder "${vars.folder}"
        --vectors "${vars.vectors}"
