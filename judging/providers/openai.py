"""OpenAI's chat completions, and the servers that copy them."""

from typing import ClassVar
from urllib.parse import urlsplit

from judging.providers.base import (
    CallError,
    Endpoint,
    Json,
    Provider,
    Query,
    Remedy,
    Reply,
    Usage,
    read_tokens,
    without_nulls,
)
from judging.providers.errors import classify

TOP_LOGPROBS = 20


class OpenAICompatible(Provider):
    title = "Other OpenAI-compatible server"
    limit_name: ClassVar[str] = "max_tokens"

    def url(self, base_url: str) -> str:
        base = base_url.removesuffix("/chat/completions")
        return f"{base}{'' if urlsplit(base).path else '/v1'}/chat/completions"

    def body(self, endpoint: Endpoint, query: Query) -> Json:
        body = without_nulls(model=endpoint.model, messages=query.messages(), temperature=query.temperature)
        body[self.limit_name] = query.max_tokens
        if query.logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if query.json_schema:
            schema = {"name": "answer", "strict": True, "schema": query.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body | self.own_fields(query)

    def own_fields(self, query: Query) -> Json:
        return {"reasoning_effort": "none"} if query.think is False else {}

    def read(self, body: Json) -> Reply:
        counts = body.get("usage") or {}
        cache = counts.get("prompt_tokens_details") or {}
        usage = Usage(
            counts.get("prompt_tokens"), counts.get("completion_tokens"), cache.get("cache_write_tokens") or 0
        )
        choice = body["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise classify(200, {}, choice)
        message = choice.get("message") or {}
        if choice.get("finish_reason") == "content_filter" or message.get("refusal"):
            raise CallError(Remedy.SKIP, "The model refused to answer this item.", usage=usage)
        return Reply(
            text=message.get("content") or "",
            usage=usage,
            model=body.get("model") or "",
            tokens=read_tokens((choice.get("logprobs") or {}).get("content")),
            cut_off=choice.get("finish_reason") == "length",
        )


class OpenAI(OpenAICompatible):
    title = "OpenAI"
    default_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"
    limit_name = "max_completion_tokens"

    def own_fields(self, query: Query) -> Json:
        return super().own_fields(query) | {"store": False}


class VLLM(OpenAICompatible):
    title = "vLLM"
    default_url = "http://localhost:8000/v1"
    self_hosted = True

    def own_fields(self, query: Query) -> Json:
        think = self.thinks(query)
        return {} if think is None else {"chat_template_kwargs": {"enable_thinking": think}}

    def thinks(self, query: Query) -> bool | None:
        # Thinking first would push the answer's probability towards 1.
        return False if query.think is None and query.logprobs else query.think


class LlamaCpp(VLLM):
    title = "llama.cpp"
    default_url = "http://localhost:8080/v1"


class Gemini(OpenAICompatible):
    title = "Gemini"
    default_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    key_variable = "GEMINI_API_KEY"
    has_logprobs = False


class HuggingFace(OpenAICompatible):
    title = "Hugging Face"
    default_url = "https://router.huggingface.co/v1"
    key_variable = "HF_TOKEN"


class OpenRouter(OpenAICompatible):
    title = "OpenRouter"
    default_url = "https://openrouter.ai/api/v1"
    key_variable = "OPENROUTER_API_KEY"

    def own_fields(self, query: Query) -> Json:
        # Otherwise a host that lacks a parameter drops it silently, or another host steps in.
        routing = {"require_parameters": True, "allow_fallbacks": False}
        return super().own_fields(query) | {"provider": routing}
