"""A fine-tuned Hugging Face token classifier, as a pipeline with a `crf_tagger` for entities."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from spacy.language import Language
from spacy.util import load_model_from_config

from ..models.score.scheme_scorer import ACTIVATIONS, SCHEME_TAGS
from ..models.shim import shim_of
from .configs import make_config
from .transformer_config import require_transformers

_TAG = re.compile(r"([BIMELSU])(?:[-_](.+))?")
# Labels for padding, for the tokenizer's own pieces, and for the later pieces of a word.
_SPECIAL = re.compile(r"X|_|-100|PAD|CLS|SEP|IGN|IGNORE|\[\w+\]|</?\w+>")
_NUMBERED = re.compile(r"(LABEL_)?\d+")
# A label with B or I at an edge is a tag in some other spelling, and must not pass for a bare label.
_LIKE_A_TAG = re.compile(r"^[BI]([\W_]|$)|[\W_][BI]$", re.IGNORECASE)
_AS_BILUO = str.maketrans("MES", "ILU")
_UNTYPED = "ENTITY"
# The logit of a tag that the checkpoint lacks. It is finite, so that training can still teach that tag.
_NEVER = -100.0


class TagSet(NamedTuple):
    scheme: str
    labels: list[str]
    rows: list[int | None]
    """For each output of `SchemeScorer`'s head, that of the checkpoint, if it has one."""
    unused: list[str]
    """The checkpoint's special labels, which are never predicted."""

    @property
    def is_io(self) -> bool:
        return self.scheme == "iob1" and all(row is None for row in self.rows[1::2])


def read_tags(names: Sequence[str], scheme: str | None = None) -> TagSet:
    """names: the checkpoint's tags, in order. scheme: by default, the one that their prefixes show."""
    shown = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    advice = f"Name all {len(names)} in their order with --tag-names, as in O,B-PER,I-PER."
    if any(map(_NUMBERED.fullmatch, names)):
        raise ValueError(f"The checkpoint's labels ({shown}) are only numbers. {advice}")
    unused = list(filter(_SPECIAL.fullmatch, names))
    tags = {row: name for row, name in enumerate(names) if name != "O" and name not in unused}
    is_bare = not all(map(_TAG.fullmatch, tags.values())) and not any(map(_LIKE_A_TAG.search, tags.values()))
    found: dict[tuple[str, str], int] = {}
    for row, name in tags.items():
        if match := _TAG.fullmatch(f"I-{name}" if is_bare else name):
            found[match[2] or _UNTYPED, match[1].translate(_AS_BILUO)] = row
    labels = list(dict.fromkeys(label for label, _ in found))
    prefixes = {prefix for _, prefix in found}
    is_biluo = bool(prefixes - {"B", "I"})
    if (
        not found
        or names.count("O") != 1
        or len(found) != len(tags)
        or (is_biluo and not prefixes >= {"B", "L", "U"})
    ):
        raise ValueError(
            f"The checkpoint's labels ({shown}) are in no known scheme. They must be O and bare labels "
            f"or tags such as B-PER, in IO, IOB1, IOB2, BILUO, BIOES or BMES. {advice}"
        )
    if scheme is None:  # IO is IOB1 without any B
        scheme = "biluo" if is_biluo else "iob2" if all((label, "B") in found for label in labels) else "iob1"
    elif scheme not in (fitting := ["biluo"] if is_biluo else ["iob2", "iob1"]):
        raise ValueError(f"With this checkpoint's labels, --scheme must be {' or '.join(fitting)}.")
    rows = [found.get((label, prefix)) for label in labels for prefix in SCHEME_TAGS[scheme]]
    return TagSet(scheme, labels, [names.index("O"), *rows], unused)


def import_checkpoint(
    checkpoint: str, *, lang: str = "en", scheme: str | None = None, tag_names: Sequence[str] | None = None
) -> tuple[Language, TagSet]:
    """Return a pipeline that gives the checkpoint's own scores, and how its tags were read.

    checkpoint: a name on the Hugging Face Hub, or a folder.
    tag_names: the names of its labels, in the place of its own.
    """
    require_transformers()
    with _quiet_loading():
        classifier = _load_classifier(checkpoint)
    names = [classifier.config.id2label[row] for row in range(classifier.config.num_labels)]
    if tag_names is not None and len(tag_names) != len(names):
        raise ValueError(f"--tag-names has {len(tag_names)} names, and {checkpoint} has {len(names)} labels.")
    tags, hidden = read_tags(tag_names or names, scheme), _hidden_settings(checkpoint, classifier)
    config = make_config("ner_crf", lang=lang, transformer=checkpoint)
    config["components"]["transformer"]["model"].update(bfloat16=False)
    # A text that fits the model is read whole, as the checkpoint would read it.
    config["components"]["transformer"]["model"]["get_spans"].update(max_bytes=4000)
    model = config["components"]["crf_tagger"]["model"]
    model["scorer"] = {"@architectures": "spacy_dpstruct.SchemeScorer.v1", "scheme": tags.scheme, **hidden}
    model["tok2vec"]["pooling"] = {"@layers": "spacy_dpstruct.first_piece.v1"}
    config["initialize"]["components"] = {"crf_tagger": {"labels": tags.labels}}
    # Further training starts from weights that know the task.
    config["training"]["optimizer"]["learn_rate"].update(rate=0.0004)
    config["training"].update(max_steps=400, eval_frequency=100)
    nlp = load_model_from_config(config, auto_fill=True)
    with _quiet_loading():
        nlp.initialize()
    scorer = shim_of(nlp.get_pipe("crf_tagger").model.get_ref("scorer")).module  # type: ignore[attr-defined]
    _copy_head(classifier, scorer, tags.rows)
    nlp.meta["description"] = f"Entities by {checkpoint}"
    return nlp, tags


@contextlib.contextmanager
def _quiet_loading() -> Iterator[None]:
    """Hide transformers' report that the bare encoder has no head. `_load_classifier` checks the weights."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def _load_classifier(checkpoint: str) -> Any:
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
    return model.float().eval()


@torch.no_grad()
def _hidden_settings(checkpoint: str, model: Any) -> dict[str, Any]:
    """Return the scorer's settings for any layers before the last, after checking that they are all."""
    pieces, settings = torch.arange(5)[None], {}
    states = model.base_model(pieces).last_hidden_state
    head, activation = getattr(model, "head", None), getattr(model.config, "classifier_activation", None)
    if activation in ACTIVATIONS and isinstance(getattr(head, "norm", None), torch.nn.LayerNorm):
        settings = {"activation": activation, "norm_eps": model.head.norm.eps}
        states = model.head.norm(ACTIVATIONS[activation]()(model.head.dense(states)))
    last = getattr(model, "classifier", None)
    if not isinstance(last, torch.nn.Linear) or not torch.allclose(
        last(states), model(pieces).logits, atol=1e-4
    ):
        raise ValueError(
            f"The head of {checkpoint} is neither one linear layer nor ModernBERT's, and is not imported."
        )
    return settings


@torch.no_grad()
def _copy_head(model: Any, scorer: Any, rows: list[int | None]) -> None:
    last = model.classifier
    for index, row in enumerate(rows):
        scorer.head.weight[index] = 0.0 if row is None else last.weight[row]
        scorer.head.bias[index] = _NEVER if row is None else 0.0 if last.bias is None else last.bias[row]
    if len(scorer.hidden):
        for own, layer in zip(scorer.hidden[::2], (model.head.dense, model.head.norm), strict=True):
            own.weight[:], own.bias[:] = layer.weight, 0.0 if layer.bias is None else layer.bias
