from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from pdfjob.providers.client import ProviderError, retry_after
from pdfjob.providers.settings import Renderer
from tests.fake_providers import HANG_UP, KEY, DocRaptor, Reply, Server, SubmitAndPoll

NOW = datetime(2026, 3, 14, 9, tzinfo=UTC)
QUOTE = b"Marisol Quintero"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": " 1.5 "}, 1.5),
        ({"Retry-After": "Sat, 14 Mar 2026 09:01:30 GMT"}, 90),
        ({"Retry-After": "Saturday, 14-Mar-26 09:01:30 GMT"}, 90),
        ({"Retry-After": "Sat Mar 14 09:01:30 2026"}, 90),
        ({"Retry-After": "Sat, 14 Mar 2026 12:00:07 GMT", "Date": "Sat, 14 Mar 2026 12:00:00 GMT"}, 7),
        ({"Retry-After": "Sat, 14 Mar 2026 08:00:00 GMT"}, 0),
        ({"Retry-After": "9" * 400}, 30 * 86400),
        ({"Retry-After": "-5"}, 0),
        ({"Retry-After": "soon"}, 0),
        ({}, 0),
    ],
)
def test_retry_after_is_seconds_or_a_date_on_the_providers_clock(headers, seconds):
    assert retry_after(headers, NOW) == seconds


@given(st.text("0123456789.-e ") | st.builds("Sat, {} Mar {} {}:00:00 {:+}".format, *[st.integers(0, 10**20)] * 4))
def test_any_retry_after_gives_a_bounded_wait(value):
    assert 0 <= retry_after({"Retry-After": value}, NOW) <= 30 * 86400


@pytest.mark.parametrize(
    ("api", "reply", "reason", "unsure"),
    [
        (SubmitAndPoll, Reply(429, QUOTE), "ProviderThrottled", False),
        (DocRaptor, Reply(403, QUOTE), "ProviderThrottled", False),
        (SubmitAndPoll, Reply(403, QUOTE), "ProviderUnavailable", False),
        (DocRaptor, Reply(422, QUOTE), "ProviderRefused", False),
        (DocRaptor, Reply(503, QUOTE), "ProviderUnavailable", False),
        (DocRaptor, Reply(504, QUOTE), "ProviderUnavailable", True),
        (DocRaptor, HANG_UP, "ProviderUnavailable", True),
        (DocRaptor, Reply(200, QUOTE), "ProviderUnavailable", True),
        (DocRaptor, Reply(200, b"[" * 100_000), "ProviderUnavailable", True),
        (DocRaptor, Reply(200, {"status_id": "../Marisol Quintero"}), "ProviderUnavailable", True),
        (SubmitAndPoll, Reply(200, {"ok": False, "error": {"message": "Marisol"}}), "ProviderFailed", False),
    ],
)
async def test_a_failed_submission_says_whether_it_may_have_been_taken_and_quotes_nothing(
    client, api, reply, reason, unsure
):
    with api() as fake:
        fake.script["submit"] = [reply]
        with pytest.raises(ProviderError) as raised:
            async with client(fake) as provider:
                await provider.submit("<p>", "A4", "token")
    assert (raised.value.problem.reason, raised.value.unsure, len(fake.requests["submit"])) == (reason, unsure, 1)
    assert "Marisol" not in raised.value.problem.message


async def test_a_provider_that_is_down_was_surely_not_reached(client):
    with DocRaptor() as fake:
        pass
    with pytest.raises(ProviderError, match="cannot be reached") as raised:
        async with client(fake) as provider:
            await provider.submit("<p>", "A4", "token")
    assert not raised.value.unsure


@pytest.mark.parametrize(("key", "advice"), [("", "the Secret s has no usable `key`"), ("wrong", "check the key")])
async def test_a_missing_or_wrong_key_is_named(client, key, advice):
    with DocRaptor() as fake, pytest.raises(ProviderError, match=advice):
        async with client(fake, key) as provider:
            await provider.submit("<p>", "A4", "token")


async def test_a_download_goes_only_to_listed_origins_and_they_get_no_key(client):
    with SubmitAndPoll() as fake, Server() as files:
        signed = "/download/a%2Fb?signature=x%2By"
        fake.script["download"] = [Reply(302, headers={"Location": files.url + signed})] * 2
        files.script["download"] = [Reply(200, b"%PDF")]
        async with client(fake) as provider:
            with pytest.raises(ProviderError, match="not among its downloadOrigins"):
                await provider.download("/download/1", 100)
        assert files.requests["download"] == []
        async with client(fake, download_origins=[files.url]) as provider:
            assert await provider.download("/download/1", 100) == b"%PDF"
    (request,) = files.requests["download"]
    assert (request.path, KEY in str(request.headers)) == (signed, False)


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([Reply(200, b"x" * 101)], "more than limits.maxBytes"),
        ([Reply(410)], "no longer has the PDF"),
        ([Reply(200, b"%PDF", {"Content-Length": 50})], "broke off"),
        ([Reply(302, headers={"Location": "/download/1"})] * 9, "redirects too often"),
        ([Reply(302, headers={"Location": "about:blank"})], "no usable address"),
    ],
)
async def test_a_download_is_whole_and_bounded(client, replies, message):
    with DocRaptor() as fake:
        fake.script["download"] = list(replies)
        async with client(fake) as provider:
            with pytest.raises(ProviderError, match=message):
                await provider.download("/download/1", 100)


@pytest.mark.parametrize("url", ["http://pdf.example.com", "https://key@pdf.example.com", "pdf.example.com"])
def test_the_key_travels_under_tls_and_stands_in_no_value(url):
    with pytest.raises(ValidationError, match="url"):
        Renderer(api="DocRaptor", url=url, existing_secret="s")
