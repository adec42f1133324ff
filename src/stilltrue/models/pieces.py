"""DeBERTa's tokenizer, run by SentencePiece. In `tokenizers`, its 128,000 pieces take 110 MB."""

import json
from base64 import b64decode
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from stilltrue.records import Bounds

_OPENING, _CLOSING = "[CLS]", "[SEP]"


class Encoded(NamedTuple):
    ids: list[int]
    offsets: list[Bounds]


class Pieces:
    """Made from a `tokenizer.json`, and called as a `Tokenizer` is."""

    def __init__(self, description: bytes) -> None:
        described = json.loads(description)
        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        for piece, score in described["model"]["vocab"]:
            model.pieces.add(piece=piece, score=score)
        for special in described["added_tokens"]:  # "[SEP]" in a message is only text
            if special["id"] < len(model.pieces):
                model.pieces[special["id"]].type = model.SentencePiece.CONTROL
        model.pieces[described["model"]["unk_id"]].type = model.SentencePiece.UNKNOWN
        for step in described["normalizer"]["normalizers"]:
            if step["type"] == "Precompiled":
                model.normalizer_spec.precompiled_charsmap = b64decode(step["precompiled_charsmap"])
        self._processor = SentencePieceProcessor(model_proto=model.SerializeToString())
        self._ends = [self._processor.piece_to_id(piece) for piece in (_OPENING, _CLOSING)]

    def get_vocab_size(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, text: str, add_special_tokens: bool = True) -> Encoded:
        found = self._processor.encode(text, return_type="offset_mapping")
        if not add_special_tokens:
            return Encoded(found["ids"], found["offsets"])
        opening, closing = self._ends
        return Encoded([opening, *found["ids"], closing], [(0, 0), *found["offsets"], (0, 0)])
