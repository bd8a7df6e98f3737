"""The OpenTelemetry SDK, made to record spans whose IDs and times are given. Its OTEL_ variables apply."""

import os
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


class _GivenIds(RandomIdGenerator):
    trace_id = 0
    span_id: int | None = None

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id or super().generate_span_id()


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000


def _links(traceparent: str | None) -> list[trace.Link]:
    caller = trace.get_current_span(TraceContextTextMapPropagator().extract({"traceparent": traceparent or ""}))
    context = caller.get_span_context()
    return [trace.Link(context)] if context.is_valid else []


class Exporter:
    """Exports the spans of one thread, from another. It drops them if the collector lags, and flushes at exit."""

    def __init__(self) -> None:
        self._ids = _GivenIds()
        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or Path(sys.argv[0]).name})
        provider = TracerProvider(resource=resource, id_generator=self._ids)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = provider.get_tracer("pdfjob")

    def record(
        self,
        name: str,
        ids: tuple[int, int | None, int | None],
        began: datetime,
        ended: datetime,
        attributes: Mapping[str, str | float],
        traceparent: str | None,
        error: str | None,
    ) -> None:
        """Export a finished span. `ids` are the trace's, the span's own and its parent's."""
        self._ids.trace_id, self._ids.span_id, parent_id = ids
        context = Context()
        if parent_id:
            parent = trace.SpanContext(ids[0], parent_id, True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
            context = trace.set_span_in_context(trace.NonRecordingSpan(parent), context)
        span = self._tracer.start_span(
            name, context, attributes=attributes, links=_links(traceparent), start_time=_nanoseconds(began)
        )
        if error:
            span.set_status(trace.StatusCode.ERROR, error)
        span.end(_nanoseconds(ended))
