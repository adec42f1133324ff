"""DeBERTa's tokenizer, run by SentencePiece. In `tokenizers`, its 128,000 pieces take 110 MB."""

import json
import struct
from base64 import b64decode
from typing import Any, NamedTuple

from stilltrue.records import Bounds

_OPENING, _CLOSING = "[CLS]", "[SEP]"
_NORMAL, _UNKNOWN, _CONTROL = 1, 2, 3


class Encoded(NamedTuple):
    ids: list[int]
    offsets: list[Bounds]


class Pieces:
    """Made from a `tokenizer.json`, and called as a `Tokenizer` is."""

    def __init__(self, description: bytes) -> None:
        from sentencepiece import SentencePieceProcessor  # a cold `context` does without

        self._processor = SentencePieceProcessor(model_proto=_model(json.loads(description)))
        self._ends = [self._processor.piece_to_id(piece) for piece in (_OPENING, _CLOSING)]

    def get_vocab_size(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, text: str, add_special_tokens: bool = True) -> Encoded:
        found = self._processor.encode(text, return_type="offset_mapping")
        if not add_special_tokens:
            return Encoded(found["ids"], found["offsets"])
        opening, closing = self._ends
        return Encoded([opening, *found["ids"], closing], [(0, 0), *found["offsets"], (0, 0)])


def _model(described: dict[str, Any]) -> bytes:
    """SentencePiece's `ModelProto`. Its own class for that refuses all but the newest protobuf."""
    kinds = {each["id"]: _CONTROL for each in described["added_tokens"]}  # never found in a text
    kinds[described["model"]["unk_id"]] = _UNKNOWN
    pieces = (
        _field(1, piece.encode()) + struct.pack("<BfBB", 0x15, score, 0x18, kinds.get(id, _NORMAL))
        for id, (piece, score) in enumerate(described["model"]["vocab"])
    )
    [table] = filter(
        None, (s.get("precompiled_charsmap") for s in described["normalizer"]["normalizers"])
    )
    return b"".join(_field(1, piece) for piece in pieces) + _field(3, _field(2, b64decode(table)))


def _field(number: int, value: bytes) -> bytes:
    head, length = bytearray([number << 3 | 2]), len(value)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(head) + bytes([length]) + value
