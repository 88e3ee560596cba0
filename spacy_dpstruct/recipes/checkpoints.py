"""A fine-tuned Hugging Face token classifier, as a pipeline with a `crf_tagger` for entities."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from spacy.language import Language
from spacy.util import load_model_from_config

from ..models.score.scheme_scorer import SCHEME_TAGS
from ..models.shim import shim_of
from .configs import make_config
from .transformer_config import require_transformers

_TAG = re.compile(r"([BIMELSU])(?:[-_](.+))?")
_AS_BILUO = str.maketrans("MES", "ILU")
_UNTYPED = "ENTITY"
# The logit of a tag that the checkpoint lacks. It is finite, so that training can still teach that tag.
_NEVER = -100.0


class TagSet(NamedTuple):
    scheme: str
    labels: list[str]
    rows: list[int | None]
    """For each output of `SchemeScorer`'s head, that of the checkpoint, if it has one."""


def read_tags(names: Sequence[str], scheme: str | None = None) -> TagSet:
    """names: the checkpoint's tags, in order. scheme: by default, the one that their prefixes show."""
    found: dict[tuple[str, str], int] = {}
    for row, name in enumerate(names):
        if match := _TAG.fullmatch(name):
            found[match[2] or _UNTYPED, match[1].translate(_AS_BILUO)] = row
    labels = list(dict.fromkeys(label for label, _ in found))
    prefixes = {prefix for _, prefix in found}
    is_biluo = bool(prefixes - {"B", "I"})
    if (
        not found
        or "O" not in names
        or len(found) != len(names) - 1
        or (is_biluo and not prefixes >= {"B", "L", "U"})
    ):
        raise ValueError(
            f"The checkpoint's labels ({', '.join(names[:8])}{', ...' * (len(names) > 8)}) are in no known "
            "scheme. They must be O and tags such as B-PER, in IO, IOB1, IOB2, BILUO, BIOES or BMES."
        )
    if scheme is None:  # IO is IOB1 without any B
        scheme = "biluo" if is_biluo else "iob2" if all((label, "B") in found for label in labels) else "iob1"
    elif scheme not in (fitting := ["biluo"] if is_biluo else ["iob2", "iob1"]):
        raise ValueError(f"With this checkpoint's labels, --scheme must be {' or '.join(fitting)}.")
    rows = [found.get((label, prefix)) for label in labels for prefix in SCHEME_TAGS[scheme]]
    return TagSet(scheme, labels, [names.index("O"), *rows])


def import_checkpoint(checkpoint: str, *, lang: str = "en", scheme: str | None = None) -> Language:
    """checkpoint: a name on the Hugging Face Hub, or a folder."""
    require_transformers()
    names, head = _read_head(checkpoint)
    tags = read_tags(names, scheme)
    config = make_config("ner_crf", lang=lang, transformer=checkpoint)
    config["components"]["transformer"]["model"].update(bfloat16=False)
    # A text that fits the model is read whole, as the checkpoint would read it.
    config["components"]["transformer"]["model"]["get_spans"].update(max_bytes=4000)
    model = config["components"]["crf_tagger"]["model"]
    model["scorer"] = {"@architectures": "spacy_dpstruct.SchemeScorer.v1", "scheme": tags.scheme}
    model["tok2vec"]["pooling"] = {"@layers": "spacy_dpstruct.first_piece.v1"}
    config["initialize"]["components"] = {"crf_tagger": {"labels": tags.labels}}
    # Further training starts from weights that know the task.
    config["training"]["optimizer"]["learn_rate"].update(rate=0.0004)
    config["training"].update(max_steps=400, eval_frequency=100)
    nlp = load_model_from_config(config, auto_fill=True)
    nlp.initialize()
    own = shim_of(nlp.get_pipe("crf_tagger").model.get_ref("scorer")).module.head  # type: ignore[attr-defined]
    with torch.no_grad():
        for index, row in enumerate(tags.rows):
            own.weight[index] = 0.0 if row is None else head.weight[row]
            own.bias[index] = _NEVER if row is None else 0.0 if head.bias is None else head.bias[row]
    nlp.meta["description"] = f"Entities by {checkpoint}"
    return nlp


def _read_head(checkpoint: str) -> tuple[list[str], Any]:
    """The checkpoint's tags, and the linear layer that scores them."""
    from transformers import AutoConfig, AutoModelForTokenClassification

    config = AutoConfig.from_pretrained(checkpoint, trust_remote_code=False)
    problem = f"{checkpoint} is no token classifier"
    advice = "To train on it, give it to `spacy dpstruct config` as --transformer."
    # A classifier of whole texts has a head of the same name, and often of the same shape.
    if any(not name.endswith("ForTokenClassification") for name in config.architectures or ()):
        raise ValueError(f"{problem}, but a {config.architectures[0]}. {advice}")
    model, report = AutoModelForTokenClassification.from_pretrained(
        checkpoint, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"{problem}: it has no weights for {min(report['missing_keys'])}. {advice}")
    head, pieces = getattr(model.float().eval(), "classifier", None), torch.arange(5)[None]
    with torch.no_grad():
        is_linear = isinstance(head, torch.nn.Linear) and torch.allclose(
            head(model.base_model(pieces).last_hidden_state), model(pieces).logits, atol=1e-4
        )
    if not is_linear:
        raise ValueError(f"The head of {checkpoint} is more than one linear layer, so it cannot be imported.")
    return [config.id2label[row] for row in range(config.num_labels)], head
