import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3 import encode_multipart_formdata

from pdfjob.resources.reasons import Problem
from pdfjob_gateway.refusals import Refusal
from pdfjob_gateway.tenants.quota import SpoolQuota
from pdfjob_gateway.uploads import form
from pdfjob_gateway.uploads.spool import Spool

MEDIA_TYPE = "multipart/form-data; boundary=edge"
FILES = st.lists(st.sampled_from([b"\r\n", b"--", b"--edg", b"\0", b"%PDF", b"\xff"]), max_size=9).map(b"".join)


def body(*parts):
    return encode_multipart_formdata([("subject", "s"), *parts], "edge")[0]


def read(data, step=2**16, media_type=MEDIA_TYPE, limit=1000, spool_quota=None):
    """The sources and the terms, or the reason for the refusal."""

    async def chunks():
        for start in range(0, len(data), step):
            yield data[start : start + step]

    with Spool(spool_quota or SpoolQuota(2**30)) as spool:
        try:
            got = asyncio.run(form.read(media_type, chunks(), spool, limit=limit, silence=60))
        except (Refusal, Problem) as error:
            return error.reason
        return [b"".join(each.chunks()) for each in got.sources], got.terms


@given(st.lists(FILES, min_size=1, max_size=3), FILES, st.integers(1, 200))
def test_files_arrive_as_they_were_sent_however_the_body_is_cut(sources, terms, step):
    assert read(body(*(("source", ("a", each)) for each in sources), ("terms", terms)), step) == (sources, terms)


def test_no_beginning_of_a_body_passes_for_the_whole():
    """A cut before `terms` would otherwise leave the names in."""
    whole = body(("source", b"%PDF"), ("terms", b"Marisol")).rstrip()
    assert {read(whole[:length]) for length in range(len(whole))} == {"MalformedBody"}


@given(st.integers(0, 160), st.binary(max_size=4))
def test_a_damaged_body_raises_nothing_but_a_refusal(at, noise):
    whole = body(("source", ("a", b"%PDF")))
    assert read(whole[:at] + noise + whole[at + 1 :])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (body(), "InvalidRequest"),
        (body(("source", "x"), ("subject", "t")), "InvalidRequest"),
        (body(("source", "x"), ("email_to", "a@example.com")), "InvalidRequest"),
        (body(*[("source", "x")] * 65), "InvalidRequest"),
        (body(("source", "x" * 600), ("source", "x" * 401)), "TooLarge"),
        (body(("source", "x"), ("policy", "x" * 1025)), "InvalidRequest"),
        (body(("source", "x"), ("terms", "x" * (4 * 2**20 + 1))), "InputTooLarge"),
        (body(("source", "x")) + bytes(5 * 2**20), "TooLarge"),
        (body(("source", ("x" * 2**20, "x"))), "MalformedBody"),
    ],
    ids=range(9),
)
def test_limits_and_wrong_fields(data, reason):
    assert read(data) == reason


@pytest.mark.parametrize("media_type", ["", "application/json", "multipart/form-data"])
def test_another_media_type_is_named(media_type):
    assert read(b"{}", media_type=media_type) == "NotMultipart"


def test_a_tenants_uploads_share_one_room_and_give_it_back():
    spool_quota = SpoolQuota(100)
    with Spool(spool_quota) as other:
        other.append(bytes(60))
        assert read(body(("source", bytes(41))), step=7, spool_quota=spool_quota) == "SpoolFull"
        assert read(body(("source", bytes(40))), spool_quota=spool_quota) == ([bytes(40)], b"")
    assert spool_quota.used == 0
