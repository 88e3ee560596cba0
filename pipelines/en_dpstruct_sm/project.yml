title: Rebuild en_dpstruct_sm from its public sources
description: >-
  Trains a transformer on the English Web Treebank, has it and en_core_web_trf annotate raw text, and distils
  both into one small pipeline. It needs the extra `transformers`, spacy-curated-transformers 0.3.1,
  spacy-lookups-data, en_core_web_trf, en_core_web_lg and en_core_web_sm. See docs/ready-pipeline.md.

vars:
  # Files of 500 passages, about 43,000 words each: with entities, and with syntax alone. There are 48 in all.
  named_files: 12
  plain_files: 5
  # A converted CoNLL-2003 test set, to compare on. Its text is not free, so you bring your own.
  conll: ""

directories: [work]

workflows:
  all: [corpora, teacher, entities, syntax, student, finish, compare]

commands:
  - name: corpora
    help: Download and convert the gold, the raw text, and entities to compare on
    script:
      - python -m spacy dpstruct corpus ewt work/ewt
      - python -m spacy dpstruct corpus raw-english work/raw
      - python -m spacy dpstruct corpus uner-english-ewt work/uner

  - name: teacher
    help: Train the teacher of syntax
    script:
      - >-
        python -m spacy dpstruct config ud_constituents work/teacher.cfg --transformer FacebookAI/roberta-base
        --components.transformer.model.frozen_layers 2 --components.transformer.model.int8 true
        --components.transformer.model.transformer_config.num_hidden_layers 8
        --components.transformer.model.transformer_config.attention_probs_dropout_prob 0.0
      - >-
        python -m spacy train work/teacher.cfg --output work/teacher
        --paths.train work/ewt/train.spacy --paths.dev work/ewt/dev.spacy

  - name: entities
    help: Have en_core_web_trf mark entities and sentences
    script:
      - >-
        python recipe/teach_entities.py work/raw/train.spacy work/entities
        --files ${vars.named_files} --more-files ${vars.plain_files}
      - python recipe/teach_entities.py work/raw/dev.spacy work/entities-dev
      - python recipe/teach_entities.py work/raw/test.spacy work/entities-test --referee

  - name: syntax
    help: Have the teacher add its annotations and marginals
    script:
      - python -m spacy dpstruct annotate work/teacher/model-last work/entities/named work/named --marginals
      - python -m spacy dpstruct annotate work/teacher/model-last work/entities/plain work/plain --marginals
      - python -m spacy dpstruct annotate work/teacher/model-last work/raw/test.spacy work/syntax-test

  - name: student
    help: Train the student
    script:
      - python recipe/vectors.py work/vectors
      - >-
        python -m spacy train recipe/student.cfg --output work/student --paths.vectors work/vectors
        --paths.train work/ewt/train.spacy --paths.named work/named --paths.plain work/plain
        --paths.dev work/ewt/dev.spacy

  - name: finish
    help: Add the lemmatizer, shrink and calibrate the student, and write it into the package
    script:
      - python recipe/finish.py work/student/model-last work/ewt work/entities-dev work/named work/plain

  - name: compare
    help: Score and time the package beside en_core_web_sm, and put its scores into meta.json
    script:
      - >-
        python recipe/compare.py work/ewt/test.spacy work/raw/downloads/raw-english work/syntax-test
        work/entities-test work/uner/test.spacy --conll "${vars.conll}"

  - name: gains
    help: Train three small models, on gold alone, with plain labels and with marginals
    script:
      - python recipe/gains.py work/ewt work/named work/named-plain
