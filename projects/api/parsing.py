import re
from typing import Any

import orjson
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework import parsers
from rest_framework.exceptions import ParseError

ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


class JSONParser(parsers.JSONParser):
    """Refuses what no database could store: NaN, half a surrogate pair, a NUL, or endless nesting."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        if b"\\u0000" in body and ESCAPED_NUL.search(body):
            raise ParseError("The JSON holds a NUL character, which cannot be stored.")
        try:
            document = orjson.loads(body)
            orjson.dumps(document)  # refuses nesting past 254 levels, well short of Python's own limit
        except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
            raise ParseError(f"The body is not usable JSON: {error}") from None
        return document
