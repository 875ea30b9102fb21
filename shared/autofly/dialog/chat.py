"""Questions to an OpenAI-compatible server, whose answers are checked against a schema."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import openai
from pydantic import BaseModel, ValidationError

from autofly import folders
from autofly.errors import ServiceError, describe, explain

ATTEMPTS = 3
"""For a reply that is cut off or malformed. Each also has two retries of a time-out, a 429 or a 5xx."""
TOKENS = 1024


class Chat:
    def __init__(self, url: str, model: str, timeout: float = 120.0, cache: Path | None = None) -> None:
        key = os.environ.get("AUTOFLY_VLM_KEY") or "none"  # OpenAI's own variables are not for whichever server this is
        self._client = openai.OpenAI(base_url=url, api_key=key, organization="", project="", timeout=timeout)
        self.model, self._cache = model, cache
        self.tokens = Counter({"prompt": 0, "completion": 0})

    def ask[M: BaseModel](self, rules: str, content: list[dict[str, Any]], form: type[M]) -> M:
        schema = form.model_json_schema()
        rules = f"{rules}\nAnswer with one JSON object of this schema, and nothing else:\n{json.dumps(schema)}"
        messages: list[Any] = [{"role": "system", "content": rules}, {"role": "user", "content": content}]
        name = hashlib.sha256(json.dumps([str(self._client.base_url), self.model, messages]).encode()).hexdigest()
        file = self._cache and self._cache / f"{name}.json"
        if file and file.exists():
            return form.model_validate_json(file.read_bytes())
        tokens = TOKENS
        for _ in range(ATTEMPTS):
            text, cut_off = self._complete(messages, schema, tokens)
            stated = text.rpartition("</think>")[2]
            try:
                reply = form.model_validate_json(stated[stated.find("{") : stated.rfind("}") + 1])
            except ValidationError as error:
                fault = "it was cut off" if cut_off else explain(error)
                tokens *= 1 + cut_off
                again = {"role": "user", "content": f"That answer cannot be used: {fault}. Give the JSON again."}
                messages = [*messages[:2], {"role": "assistant", "content": text[:2000]}, again]
                continue
            if file:
                folders.write(file, reply.model_dump_json().encode())
            return reply
        raise ServiceError(f"{self.model} gave no usable reply in {ATTEMPTS} attempts: {fault}")

    def _complete(self, messages: list[Any], schema: dict[str, Any], tokens: int) -> tuple[str, bool]:
        server = f"the model server at {self._client.base_url.host}"
        try:
            done = self._client.chat.completions.create(
                model=self.model,
                messages=messages,
                temperature=0,
                max_tokens=tokens,
                response_format={"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
            )
            if usage := done.usage:
                self.tokens.update(prompt=usage.prompt_tokens or 0, completion=usage.completion_tokens or 0)
            return str(done.choices[0].message.content or ""), done.choices[0].finish_reason == "length"
        except (ValueError, TypeError, AttributeError, LookupError):
            raise ServiceError(f"{server} does not answer as OpenAI's API does; its URL usually ends in /v1") from None
        except openai.OpenAIError as error:
            raise ServiceError(f"{server} failed: {describe(error):.300}") from None


def words(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
