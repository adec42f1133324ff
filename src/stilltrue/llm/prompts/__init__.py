"""One prompt for each task that the user's own chat model is given."""

import json
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from stilltrue.errors import BadAnswerError


class Answer(BaseModel):
    """Providers' strict modes want a schema that forbids other fields. We only ignore them."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


Shape = TypeVar("Shape", bound=Answer)


@dataclass(frozen=True, slots=True)
class Prompt(Generic[Shape]):
    """It holds no example, not even an empty one: small models give those back as the answer."""

    task: str
    instructions: str
    shape: type[Shape]
    answer_tokens: int

    def turns(self, data: dict[str, Any]) -> list[dict[str, str]]:
        """The user's words travel as JSON strings, so that they cannot pass for instructions."""
        # Local servers read the likes of <|im_end|> as the end of a turn, wherever they stand.
        content = json.dumps(data, ensure_ascii=False).replace("<|", "\\u003c|")
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": content},
        ]

    def parse(self, text: str) -> Shape:
        """A model that ignores the schema often puts prose or a code fence around its JSON."""
        try:
            return self.shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError:
            raise BadAnswerError(
                f"The answer to `{self.task}` is not the JSON asked for."
            ) from None
