import re
from typing import Any

import orjson
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework import parsers
from rest_framework.exceptions import ParseError

from projects.importing.uploads import TooLarge

MOST_VALUES = 2_000_000
ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


class JSONParser(parsers.JSONParser):
    """Refuses what no database could store: NaN, half a surrogate pair, a NUL, or endless nesting."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        # Each value costs many times its bytes. Marks inside strings count too, which no real text comes near.
        if len(body) > MOST_VALUES and sum(map(body.count, b",[{")) > MOST_VALUES:
            raise TooLarge(f"The request is over the limit of {MOST_VALUES:,} values. Upload a file instead.")
        if b"\\u0000" in body and ESCAPED_NUL.search(body):
            raise ParseError("The JSON holds a NUL character, which cannot be stored.")
        try:
            document = orjson.loads(body)
            orjson.dumps(document)  # refuses nesting past 254 levels, well short of Python's own limit
        except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
            raise ParseError(f"The body is not usable JSON: {error}") from None
        return document
