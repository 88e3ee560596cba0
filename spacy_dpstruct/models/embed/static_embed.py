"""The pipeline's pretrained word vectors."""

import torch
from spacy.tokens import Doc
from spacy.util import registry
from spacy.vocab import Vocab
from torch import Tensor, nn

from ..features.columns import word_types
from ..rows import as_tensor, beside
from .doc_layer import Embed, embed_layer


@registry.architectures("spacy_dpstruct.StaticEmbed.v1")
def build_static_embed(length: float = 8.0, title_case: bool = False) -> Embed:
    """Embed each token as the pipeline's static vector for it, which training does not change.

    A word without a vector is tried in lower case. If the pipeline has no vectors, this layer has no width.

    Args:
        length: The length to which each vector is scaled, so that one learning rate suits vectors from any
            source.
        title_case: Average the vector of a word in capitals, such as `LISBON`, with that of `Lisbon`. Set it
            if your text has headlines.

    Examples:
        Thinc's `concatenate.v1` puts embeddings side by side.

        ```ini
        [components.tok2vec.model.embed]
        @layers = "concatenate.v1"

        [components.tok2vec.model.embed.*.vectors]
        @architectures = "spacy_dpstruct.StaticEmbed.v1"

        [components.tok2vec.model.embed.*.characters]
        @architectures = "spacy_dpstruct.CharacterCNN.v1"
        ```
    """
    return embed_layer("static_embed", StaticEmbed, length=length, title_case=title_case)


class StaticEmbed(nn.Module):
    """Docs to [tokens, static_width].

    Unlike spaCy's `StaticVectors`, it projects nothing, and tries a missing word in lower case.
    Without vectors in the pipeline, its width is zero.
    """

    place: Tensor

    def __init__(self, *, static_width: int, length: float, title_case: bool) -> None:
        super().__init__()
        self.width, self.length, self.title_case = static_width, length, title_case
        self.register_buffer("place", torch.zeros(1))  # follows the model from device to device

    def forward(self, docs: list[Doc]) -> Tensor:
        types, tokens = word_types(docs)
        if not self.width:
            return self.place.new_zeros(len(tokens), 0)
        vectors = self._unit_vectors(docs[0].vocab, types)
        if self.title_case:
            titles = [word.title() if word.isupper() else word for word in types]
            vectors = nn.functional.normalize(vectors + self._unit_vectors(docs[0].vocab, titles))
        return (vectors * self.length).index_select(0, beside(vectors, tokens))

    def _unit_vectors(self, vocab: Vocab, words: list[str]) -> Tensor:
        return nn.functional.normalize(static_vectors(vocab, words, self.width).to(self.place.device))


def static_vectors(vocab: Vocab, words: list[str], width: int) -> Tensor:
    vectors = vocab.vectors
    if vectors.shape[1] != width:
        raise ValueError(
            f"This model was trained with static vectors of width {width}, "
            f"but the pipeline's vectors have the width {vectors.shape[1]}."
        )
    if vectors.mode != "default":
        return as_tensor(vectors.get_batch(words))
    rows = vectors.find(keys=words)
    rows[rows < 0] = vectors.find(keys=[word.lower() for word in words])[rows < 0]
    return as_tensor(vectors.data[rows] * (rows >= 0)[:, None])
