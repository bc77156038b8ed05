"""Reads one OTLP request with the schema's own classes, and prints it as OTLP's JSON.

Usage: otlp_schema.py traces|metrics json|protobuf. It runs under the Python of ./bootstrap interop.
"""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def converting_ids(convert):
    """OTLP's JSON has ids in hex, where that of protocol buffers has base64."""
    ids = ("traceId", "spanId", "parentSpanId")
    return lambda fields: fields | {key: convert(fields[key]) for key in ids if key in fields}


signal, encoding = sys.argv[1:]
request = ExportTraceServiceRequest() if signal == "traces" else ExportMetricsServiceRequest()
if encoding == "json":
    to_base64 = converting_ids(lambda text: base64.b64encode(bytes.fromhex(text)).decode())
    json_format.ParseDict(json.load(sys.stdin.buffer, object_hook=to_base64), request)
else:
    request.ParseFromString(sys.stdin.buffer.read())
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size

text = json_format.MessageToJson(request, use_integers_for_enums=True)
to_hex = converting_ids(lambda text: base64.b64decode(text).hex())
json.dump(json.loads(text, object_hook=to_hex), sys.stdout)
