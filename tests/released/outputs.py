"""What the saved pipelines and Docs are held to."""

import json

from spacy_dpstruct.roles import frames

from ..pipeline.support import annotations, confidences, examples_of

ENGLISH = ["Grey owls left New York . Bees visit Lisbon to dance .", "Owls visit Oslo .\n\nBees left ."]
# The pipelines that each format added.
PIPELINES = {1: ["layers", "words"], 2: ["compact", "transformer"]}
TEXTS = {
    **dict.fromkeys(["layers", "compact", "transformer"], ENGLISH),
    "words": ["猫头鹰离开了北京。蜜蜂在2024年访问New York。", "蜜蜂离开了Oslo。"],
}


def output(doc):
    """The annotations, which must stay as they are, and the probabilities, which may round otherwise."""
    arguments = [argument for frame in frames(doc) for argument in frame.arguments]
    trees = [sentence._.parse_string for sentence in doc.sents] if "constituents" in doc.spans else []
    exact = [token.text for token in doc], annotations(doc), trees, [(a.label, a.text) for a in arguments]
    others = ("pos", "morph", "sent_start", "word")
    probabilities = [
        *confidences(doc),
        *(token._.get(f"{name}_confidence") for name in others for token in doc),
        *(value for argument in arguments for value in argument.confidences),
    ]
    return {"exact": json.dumps(exact), "probabilities": [p and round(p, 4) for p in probabilities]}


def after_each_component(nlp, texts):
    """Several components write the same annotation, so the last one's would hide the others."""
    outputs, docs = {}, list(map(nlp.make_doc, texts))
    for name, pipe in nlp.pipeline:
        docs = list(pipe.pipe(docs))
        outputs[name] = list(map(output, docs))
    return outputs, docs


def losses_on(nlp, saved):
    return nlp.update(examples_of(*saved.get_docs(nlp.vocab)), sgd=False)
