"""One entry of the chart's `renderers`."""

import os
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from pdfjob.model import Model

#: Plain HTTP only where it stays on the machine or in the cluster.
_ORIGIN = r"(https://[-.a-z0-9*]+|http://(127\.0\.0\.1|localhost|[-.a-z0-9]+\.svc(\.cluster\.local)?))(:[0-9]{1,5})?"
_PATH = r"/[-\w./]*"
RendererName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")]
Words = Annotated[tuple[str, ...], Field(min_length=1)]


class _Closed(Model):
    model_config = ConfigDict(extra="forbid")


class ReplyFields(_Closed):
    """Dotted paths into a JSON reply. Of several, the first that has a value counts."""

    id: Words = ("data.job_id",)
    status: Words = ("data.status", "data.state")
    url: Words = ("data.pdf_url", "data.url")


class Statuses(_Closed):
    """The provider's words for each state, in any letter case."""

    pending: Words = ("queued", "pending", "running", "processing")
    done: Words = ("completed", "succeeded", "done")
    failed: Words = ("failed", "error", "cancelled", "expired")


class Renderer(_Closed):
    api: Literal["SubmitAndPoll", "DocRaptor"]
    url: Annotated[str, Field(pattern=f"^{_ORIGIN.replace('*', '')}({_PATH})?$")]
    existing_secret: Annotated[str, Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")]
    download_origins: tuple[Annotated[str, Field(pattern=f"^{_ORIGIN}$")], ...] = ()
    proxy: Annotated[str, Field(pattern=r"^(http://[^\s@]+)?$")] = ""
    timeout_seconds: Annotated[int, Field(ge=1, le=600)] = 60
    on_uncertain: Literal["Fail", "Resubmit"] = "Fail"
    # DocRaptor
    test: bool = False
    # SubmitAndPoll
    submit_path: Annotated[str, Field(pattern=f"^{_PATH}$")] = "/v1/pdf/generate"
    status_path: Annotated[str, Field(pattern=rf"^{_PATH}\{{id\}}({_PATH})?$")] = "/v1/pdf/job/get/{id}"
    idempotent: bool = True
    fields: ReplyFields = ReplyFields()
    statuses: Statuses = Statuses()


def key_variable(name: str) -> str:
    return f"PDFJOB_RENDERER_KEY_{name.upper().replace('-', '_')}"


def key_of(name: str) -> str:
    """Read a renderer's key, without the line end or byte order mark that pasting or saving adds."""
    return os.environ.get(key_variable(name), "").strip("\ufeff \t\r\n")
