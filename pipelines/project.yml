title: Rebuild the ready pipelines from their public sources
description: >-
  Has en_core_web_trf annotate raw text, converts its parses to the treebanks' schemes, and trains one encoder
  with the components of both pipelines. It needs the extra `trees`, matplotlib, spacy-curated-transformers 0.3.1, spacy-lookups-data,
  en_core_web_trf, en_core_web_lg and en_core_web_sm. See docs/ready-pipeline.md.

vars:
  steps: 10000
  polish_steps: 300
  role_steps: 8000
  # A converted CoNLL-2003 test set, to compare on. Its text is not free, so you bring your own.
  conll: ""

directories: [work]

workflows:
  all: [corpora, teach, convert, train, finish, roles, compare]

commands:
  - name: corpora
    help: Download and convert the treebanks, the raw text, and entities to compare on
    script:
      - python -m spacy dpstruct corpus ewt work/ewt
      - python -m spacy dpstruct corpus propbank-ewt work/propbank --source work/ewt/downloads/ewt
      - python -m spacy dpstruct corpus uner-english-ewt work/uner
      - python recipe/sources.py work
      - python -m spacy dpstruct convert work/gum-train.conllu work/gum/train.spacy --format conllu
      - python -m spacy dpstruct convert work/gum-dev.conllu work/gum/dev.spacy --format conllu
      - python -m spacy dpstruct convert work/gum-test.conllu work/gum/test.spacy --format conllu

  - name: teach
    help: Have en_core_web_trf annotate the raw text
    script:
      - python recipe/teach.py work/paragraphs work/taught

  - name: convert
    help: Learn to convert its parses to Universal Dependencies and to trees, and convert them all
    script:
      - python recipe/convert.py work/taught/train work/ewt/train.spacy work/gum/train.spacy work/documents.jsonl

  - name: train
    help: Train the encoder and all the components
    script:
      - python recipe/vectors.py work/vectors
      - python recipe/train.py work/documents.jsonl work/vectors work/student --steps ${vars.steps}
      - python recipe/train.py work/documents.jsonl work/student work/polished --steps ${vars.polish_steps} --polish

  - name: finish
    help: Shrink and calibrate them, add the tokenizer and the lemmatizers, and write the two packages
    script:
      - python recipe/finish.py work/polished work/documents.jsonl work/taught/dev work/ewt work/gum

  - name: roles
    help: Train the predicates and roles of en_dpstruct_sm on its frozen encoder
    script:
      - python recipe/roles.py en_dpstruct_sm/en_dpstruct_sm work/propbank work/ewt --steps ${vars.role_steps}

  - name: compare
    help: Score and time the packages beside spaCy's, and put their scores into meta.json
    script:
      - python recipe/compare.py work --conll "${vars.conll}"
      - python recipe/speed.py work --plot work/accuracy-speed.svg
