"""The vendors' wire formats: one answer as a whole body, as a stream of events, or as an error."""

import json
from dataclasses import dataclass

from support.model_steps import Call, Say

CREATED = 1_800_000_000


@dataclass(frozen=True)
class Answer:
    """`input_tokens` leaves out `cached_tokens`, whichever way the vendor counts."""

    number: int
    model: str
    step: Say | Call
    namespace: str | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


class Messages:
    """Anthropic Messages."""

    def error(self, status, message):
        kind = {
            400: "invalid_request_error",
            401: "authentication_error",
            402: "billing_error",
            403: "permission_error",
            404: "not_found_error",
            429: "rate_limit_error",
            529: "overloaded_error",
        }.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def whole(self, answer):
        match answer.step:
            case Say(text):
                block = {"type": "text", "text": text}
            case Call(tool, arguments):
                call_id = f"toolu_{answer.number:08}"
                block = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        return {
            "id": f"msg_{answer.number:08}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": [block],
            "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
            "stop_sequence": None,
            "usage": {
                "input_tokens": answer.input_tokens,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": answer.cached_tokens,
                "output_tokens": answer.output_tokens,
            },
        }

    def stream(self, answer, body):
        message = self.whole(answer)
        [block] = message["content"]
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in answer.step.pieces]
        else:
            arguments = json.dumps(block["input"])
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
        so_far = {**message["usage"], "output_tokens": 1}
        opening = {**message, "content": [], "stop_reason": None, "usage": so_far}
        yield _event("message_start", message=opening)
        yield _event("content_block_start", index=0, content_block=block | empty)
        yield _event("ping")
        for delta in deltas:
            yield _event("content_block_delta", index=0, delta=delta)
        yield _event("content_block_stop", index=0)
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=stop, usage={"output_tokens": answer.output_tokens})
        yield _event("message_stop")


class _OpenAI:
    def error(self, status, message):
        kind, code = {
            401: ("invalid_request_error", "invalid_api_key"),
            429: ("requests", "rate_limit_exceeded"),
        }.get(status, ("server_error" if status >= 500 else "invalid_request_error", None))
        if status == 429 and "quota" in message:
            kind = code = "insufficient_quota"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def _usage(self, answer, input_name, output_name):
        all_input = answer.input_tokens + answer.cached_tokens
        return {
            input_name: all_input,
            f"{input_name}_details": {"cached_tokens": answer.cached_tokens},
            output_name: answer.output_tokens,
            f"{output_name}_details": {"reasoning_tokens": 0},
            "total_tokens": all_input + answer.output_tokens,
        }


class Responses(_OpenAI):
    """OpenAI Responses."""

    def whole(self, answer):
        return {
            "id": f"resp_{answer.number:08}",
            "object": "response",
            "created_at": CREATED,
            "status": "completed",
            "model": answer.model,
            "output": [{**self._item(answer), "status": "completed"}],
            "usage": self._usage(answer, "input_tokens", "output_tokens"),
        }

    def stream(self, answer, body):
        response = self.whole(answer)
        [item] = response["output"]
        opening = {**response, "status": "in_progress", "output": [], "usage": None}
        yield _event("response.created", response=opening)
        if isinstance(answer.step, Say):
            empty = {**item, "status": "in_progress", "content": []}
            place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
            yield _event("response.output_item.added", output_index=0, item=empty)
            for piece in answer.step.pieces:
                yield _event("response.output_text.delta", **place, delta=piece)
        yield _event("response.output_item.done", output_index=0, item=item)
        yield _event("response.completed", response=response)

    def _item(self, answer):
        serial = f"{answer.number:08}"
        if isinstance(answer.step, Say):
            part = {"type": "output_text", "text": answer.step.text, "annotations": []}
            return {
                "type": "message",
                "id": f"msg_{serial}",
                "role": "assistant",
                "content": [part],
            }
        call = {"call_id": f"call_{serial}", "name": answer.step.tool}
        if answer.namespace:
            call["namespace"] = answer.namespace
        arguments = answer.step.arguments
        if isinstance(arguments, str):
            return {**call, "type": "custom_tool_call", "id": f"ctc_{serial}", "input": arguments}
        encoded = json.dumps(arguments)
        return {**call, "type": "function_call", "id": f"fc_{serial}", "arguments": encoded}


class ChatCompletions(_OpenAI):
    """OpenAI Chat Completions. As with the vendor, a stream reports usage only when asked to."""

    def whole(self, answer):
        match answer.step:
            case Say(text):
                said, reason = {"content": text}, "stop"
            case Call(tool, arguments):
                function = {"name": tool, "arguments": json.dumps(arguments)}
                call_id = f"call_{answer.number:08}"
                call = {"index": 0, "id": call_id, "type": "function", "function": function}
                said, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        message = {"role": "assistant", **said}
        return {
            "id": f"chatcmpl-{answer.number:08}",
            "object": "chat.completion",
            "created": CREATED,
            "model": answer.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": self._usage(answer, "prompt_tokens", "completion_tokens"),
        }

    def stream(self, answer, body):
        whole = self.whole(answer)
        [choice] = whole["choices"]
        deltas = [choice["message"]]
        if isinstance(answer.step, Say):
            deltas = [choice["message"] | {"content": piece} for piece in answer.step.pieces]
        chunks = [
            *({"choices": [{"index": 0, "delta": each, "finish_reason": None}]} for each in deltas),
            {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": whole["usage"]})
        for chunk in chunks:
            data = {**whole, "object": "chat.completion.chunk", "usage": None, **chunk}
            yield f"data: {json.dumps(data)}\n\n"
        yield "data: [DONE]\n\n"


class GenerateContent:
    """Google's Gemini API. Half of the output is reported as thoughts."""

    def error(self, status, message):
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(status, "INTERNAL")
        error = {"code": status, "message": message, "status": name}
        if status == 401:
            reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo"}
            details = [reason | {"reason": "API_KEY_INVALID"}]
            error |= {"code": 400, "status": "INVALID_ARGUMENT", "details": details}
        return {"error": error}

    def whole(self, answer):
        match answer.step:
            case Say(text):
                part = {"text": text}
            case Call(tool, arguments):
                part = {"functionCall": {"name": tool, "args": arguments}}
        all_input, thoughts = answer.input_tokens + answer.cached_tokens, answer.output_tokens // 2
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": all_input,
                "cachedContentTokenCount": answer.cached_tokens,
                "candidatesTokenCount": answer.output_tokens - thoughts,
                "thoughtsTokenCount": thoughts,
                "totalTokenCount": all_input + answer.output_tokens,
            },
            "modelVersion": answer.model,
            "responseId": f"response-{answer.number:08}",
        }

    def stream(self, answer, body):
        whole = self.whole(answer)
        if isinstance(answer.step, Say):
            *earlier, last = answer.step.pieces
            for piece in earlier:
                content = {"role": "model", "parts": [{"text": piece}]}
                yield f"data: {json.dumps({'candidates': [{'content': content}]})}\r\n\r\n"
            whole["candidates"][0]["content"]["parts"] = [{"text": last}]
        yield f"data: {json.dumps(whole)}\r\n\r\n"


ROUTES = {
    "/v1/messages": Messages(),
    "/v1/messages/count_tokens": Messages(),
    "/v1/responses": Responses(),
    "/v1/chat/completions": ChatCompletions(),
    "/v1beta/models/*:generateContent": GenerateContent(),
    "/v1beta/models/*:streamGenerateContent": GenerateContent(),
    "/v1beta/models/*:countTokens": GenerateContent(),
}
