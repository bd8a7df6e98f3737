"""What each provider has published of its API, as schemas. The fakes must keep to them, and the clients read them.

DocRaptor: the models Doc, PrinceOptions, AsyncDoc and DocStatus of its Python client, which is generated from its
OpenAPI document, and its help page "Asynchronous Document Creation".
Submit-and-poll: the sample clients published for api.infrai.cc. They agree on the routes, the bearer key and the
envelope, but not on the names inside `data`, which is why the chart can map those.
"""

import base64
import json
from typing import Any, Literal

import pytest
import requests
from pydantic import BaseModel, ConfigDict

from pdfjob.providers.client import ProviderError, Ticket
from tests.fake_providers import KEY, DocRaptor, Reply, SubmitAndPoll


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PrinceOptions(Closed):
    no_network: Literal[True]
    no_xinclude: Literal[True]
    javascript: Literal[False]


class Doc(Closed):
    name: str
    document_type: Literal["pdf"]
    document_content: str
    test: Literal[False]  # True by default, and then the PDF has a watermark.
    javascript: Literal[False]
    ignore_resource_errors: Literal[False]
    prince_options: PrinceOptions


class AsyncDoc(Closed):
    status_id: str


class DocStatus(Closed):
    status: Literal["queued", "working", "completed", "failed"]
    download_url: str = ""
    download_id: str = ""
    message: str = ""
    number_of_pages: int = 0
    validation_errors: str = ""


class Generate(Closed):
    html: str
    page_size: Literal["A4", "Letter"]
    idempotency_key: str


class Envelope(Closed):
    ok: bool
    data: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


def replayed(fake, request):
    headers = {name: value for name, value in request.headers.items() if name != "Host"}
    with requests.Session() as http:
        http.trust_env = False
        return http.request(request.method, fake.url + request.path, data=request.body, headers=headers).content


async def test_the_docraptor_client_and_its_fake_keep_to_the_published_models(client):
    with DocRaptor() as fake:
        async with client(fake) as provider:
            ticket = await provider.submit("<p>é", "A4", "token")
            assert await provider.download(await provider.poll(ticket.job_id), 100) == "<p>é".encode()
        (submit,), (poll,), (download,) = fake.requests.values()
        paths = ["/async_docs", f"/status/{ticket.job_id}", f"/download/{ticket.job_id}"]
        assert [each.path for each in (submit, poll, download)] == paths
        assert submit.headers["Authorization"] == "Basic " + base64.b64encode(f"{KEY}:".encode()).decode()
        assert Doc.model_validate_json(submit.body).document_content == "<p>é"
        assert AsyncDoc.model_validate_json(replayed(fake, submit)).status_id != ticket.job_id
        for fake.state, status in ("working", "working"), ("done", "completed"), ("failed", "failed"):
            assert DocStatus.model_validate_json(replayed(fake, poll)).status == status


async def test_the_submit_and_poll_client_and_its_fake_keep_to_the_published_envelope(client):
    with SubmitAndPoll() as fake:
        async with client(fake) as provider:
            ticket = await provider.submit("<p>é", "Letter", "token")
            assert await provider.download(await provider.poll(ticket.job_id), 100) == "<p>é".encode()
        (submit,), (poll,), _ = fake.requests.values()
        assert (submit.path, poll.path) == ("/v1/pdf/generate", f"/v1/pdf/job/get/{ticket.job_id}")
        assert (poll.headers["Authorization"], submit.headers["Idempotency-Key"]) == (f"Bearer {KEY}", "token")
        assert Generate.model_validate_json(submit.body).page_size == "Letter"
        assert Envelope.model_validate_json(replayed(fake, submit)).data == {"job_id": ticket.job_id}
        for fake.state in "working", "done", "failed":
            assert Envelope.model_validate_json(replayed(fake, poll)).ok


async def polled(client, fake, reply, **settings):
    with fake:
        fake.script["poll"] = [Reply(200, reply)]
        try:
            async with client(fake, **settings) as provider:
                address = await provider.poll("1")
        except ProviderError as error:
            return error.problem.reason
    return address and address.removeprefix(fake.url)


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        ({"status": "queued"}, None),
        ({"status": "working"}, None),
        ({"status": "completed", "download_url": "/d/a1", "message": "Completed", "number_of_pages": 2}, "/d/a1"),
        ({"status": "completed", "download_url": "/d/a1", "download_id": "a1"}, "/download/a1"),
        ({"status": "failed", "validation_errors": "Name can't be blank"}, "ProviderFailed"),
    ],
)
async def test_each_status_that_docraptor_documents_is_read(client, reply, meaning):
    DocStatus.model_validate(reply)
    assert await polled(client, DocRaptor(), reply) == meaning


@pytest.mark.parametrize(
    ("data", "meaning"),
    [
        ({"status": "queued"}, None),
        ({"state": "RUNNING"}, None),
        ({"status": "completed", "pdf_url": "/a.pdf"}, "/a.pdf"),
        ({"state": "succeeded", "url": "/a.pdf"}, "/a.pdf"),
        ({"status": "cancelled"}, "ProviderFailed"),
        ({"status": "completed"}, "ProviderUnavailable"),
        ({"status": "almost", "url": "/a.pdf"}, "ProviderUnavailable"),
    ],
)
async def test_each_spelling_of_the_samples_is_read_and_no_other_is_guessed_at(client, data, meaning):
    assert await polled(client, SubmitAndPoll(), Envelope(ok=True, data=data).model_dump()) == meaning


@pytest.mark.parametrize(("code", "meaning"), [(1, None), (2, "/a.pdf"), (9, "ProviderFailed")])
async def test_the_chart_can_map_other_fields_and_words(client, code, meaning):
    fields = {"status": ["job.code"], "url": ["job.files.pdf"]}
    statuses = {"pending": ["1"], "done": ["2"], "failed": ["9"]}
    reply = {"job": {"code": code, "files": {"pdf": "/a.pdf"}}}
    assert await polled(client, SubmitAndPoll(), reply, fields=fields, statuses=statuses) == meaning


async def test_a_submission_may_be_answered_with_the_pdf_itself(client):
    address = "data:application/pdf;base64," + base64.b64encode(b"%PDF-1.7").decode()
    with SubmitAndPoll() as fake:
        fake.script["submit"] = [Reply(200, json.dumps({"ok": True, "data": {"url": address}}).encode())]
        async with client(fake) as provider:
            assert await provider.submit("<p>", "A4", "token") == Ticket(url=address)
            assert await provider.download(address, 100) == b"%PDF-1.7"
