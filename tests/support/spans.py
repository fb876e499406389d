"""OpenTelemetry GenAI spans for tests."""

NANOSECONDS = 1_759_190_400 * 10**9


def text(content):
    return {"type": "text", "content": content}


def chat(*parts, finish="stop", asked=None):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": asked or [{"role": "user", "parts": [text("Where is it?")]}],
        "gen_ai.output.messages": [
            {"role": "assistant", "parts": list(parts), "finish_reason": finish}
        ],
    }


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def structured(spans, start=0):
    spans = [
        {"spanId": f"{n:016x}", "startTimeUnixNano": str(NANOSECONDS), "attributes": pairs(span)}
        for n, span in enumerate(spans, start + 1)
    ]
    resource = {"attributes": pairs({"service.name": "shop", "service.version": "v7"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
