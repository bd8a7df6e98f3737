"""One suite for the folder and for S3."""

import asyncio
import contextlib
import http.server
import os
import secrets
import threading

import psutil
import pytest

from pdfjob.record.ledger import SendDecision
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store
from tests.mail import free_port
from tests.s3 import BUCKET, CREDENTIALS, credentials_of, s3_server


@pytest.fixture(scope="module")
def endpoint(programs, tmp_path_factory):
    with s3_server(programs, tmp_path_factory.mktemp("s3"), ["limited"]) as url:
        yield url


def on_s3(url, namespace):
    return Store.open(f"s3://{BUCKET}/prefix", namespace, endpoint=url, region="us-east-1", **CREDENTIALS)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def open_store(request, tmp_path):
    if request.param == "folder":
        return lambda namespace: Store.open(tmp_path.as_uri(), namespace)
    url, run = request.getfixturevalue("endpoint"), secrets.token_hex(4)
    return lambda namespace: on_s3(url, f"{run}-{namespace}")


@pytest.fixture
def store(open_store):
    return open_store("tenant")


async def keys(store, folder):
    return sorted([each.key async for each in store.list(folder)])


async def test_the_first_write_stands(store):
    await store.check_conditional_put()
    assert [await store.create("a/b:1.json", data) for data in (b"first", b"second")] == [True, False]
    assert [await store.get("a/b:1.json", first=size) for size in (None, 3, 99)] == [b"first", b"fir", b"first"]
    assert await keys(store, "scratch") == []


@pytest.mark.parametrize("mebibytes", [0, 1, 11])
async def test_an_upload_arrives_whole_or_not_at_all(store, mebibytes):
    chunks = [os.urandom(2**20) for _ in range(mebibytes)]
    await store.upload("inbox/whole", mebibytes * 2**20, lambda: iter(chunks))
    assert await store.get("inbox/whole") == b"".join(chunks)

    def failing():
        yield from chunks
        raise OSError

    with pytest.raises((Problem, OSError)):
        await store.upload("inbox/cut", mebibytes * 2**20, failing)
    assert (await keys(store, "inbox"), await keys(store, "scratch")) == (["inbox/whole"], [])


@pytest.mark.parametrize("size", [0, 5, 2**20, 9 * 2**20 + 1])
async def test_a_stream_gives_the_whole_object_in_pieces(store, size):
    data = os.urandom(size)
    await store.create("inbox/file", data)
    pieces = [piece async for piece in await store.stream("inbox/file")]
    assert b"".join(pieces) == data
    assert all(type(piece) is bytes and len(piece) < 2 * 2**20 for piece in pieces)
    assert await store.stream("inbox/absent") is None


async def test_a_file_is_not_held_open_between_pieces_and_may_not_change(tmp_path):
    store = Store.open(tmp_path.as_uri(), "t")
    await store.create("file", bytes(3 * 2**20))
    pieces = await store.stream("file")
    await anext(pieces)
    assert not [each for each in psutil.Process().open_files() if each.path.startswith(str(tmp_path))]
    (tmp_path / "t/file").write_bytes(bytes(4 * 2**20))
    with pytest.raises(Problem, match="changed while it was read"):
        await anext(pieces)


@contextlib.asynccontextmanager
async def half_an_object(hang_up):
    """Serve the first 2 MiB of a larger object. Gives the store, and an event for the end of the connection."""
    closed = asyncio.Event()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n" + bytes(2 * 2**20))
        with contextlib.suppress(ConnectionError):
            await (writer.drain() if hang_up else reader.read())
        writer.close()
        closed.set()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield on_s3(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "tenant"), closed


async def test_a_stream_that_breaks_off_is_an_outage():
    async with half_an_object(hang_up=True) as (store, _):
        pieces = await store.stream("file")
        with pytest.raises(Problem) as raised:
            _ = [piece async for piece in pieces]
    assert raised.value.reason is Reason.STORE_UNAVAILABLE


@pytest.mark.parametrize("pieces_read", [0, 1])
async def test_a_reader_that_stops_early_leaves_no_connection(pieces_read):
    async with half_an_object(hang_up=False) as (store, closed):
        pieces = await store.stream("file")
        for _ in range(pieces_read):
            await anext(pieces)
        del pieces
        await asyncio.wait_for(closed.wait(), 30)


async def test_a_race_has_one_winner(store):
    for round_ in range(10):
        won = await asyncio.gather(*(store.create(f"race/{round_}", bytes([rival])) for rival in range(8)))
        assert won.count(True) == 1
        assert await store.get(f"race/{round_}") == bytes([won.index(True)])


async def test_what_is_absent_is_none_and_what_is_empty_is_not(store):
    await store.create("folder/empty", b"")
    assert [await store.get(key, first=5) for key in ("folder/empty", "folder/absent")] == [b"", None]
    await store.delete("folder/empty")
    await store.delete("folder/empty")
    assert (await store.get("folder/empty"), await keys(store, "folder")) == (None, [])


async def test_a_listing_keeps_to_its_folder_and_its_tenant(open_store):
    ours, theirs = open_store("team"), open_store("team-2")
    for key in ("marks/order-1/a", "marks/order-1/deeper/b", "marks/order-10/c"):
        await ours.create(key, b"x")
    assert await keys(ours, "marks/order-1") == ["marks/order-1/a", "marks/order-1/deeper/b"]
    assert (await keys(theirs, "marks"), await theirs.get("marks/order-1/a")) == ([], None)


async def test_a_name_as_people_type_it_is_found_listed_and_deleted(store):
    key = "inbox/Bewerbung für Mai #2 (100%).pdf"
    await store.create(key, b"x")
    assert (await store.get(key), await keys(store, "inbox")) == (b"x", [key])
    await store.delete(key)
    assert await keys(store, "inbox") == []


async def test_a_record_of_a_later_release_is_refused_by_name(store):
    await store.create("decision", b'{"version": 2, "action": "Sent", "by": "a", "at": "2026-01-01T00:00:00Z"}')
    with pytest.raises(Problem, match="decision in the store"):
        await store.read("decision", SendDecision)


async def test_a_folder_is_synced_before_a_write_returns(tmp_path, monkeypatch):
    store, synced, sync = Store.open(tmp_path.as_uri(), "t"), [], os.fsync
    final = tmp_path / "t/a/b/c"
    monkeypatch.setattr(os, "fsync", lambda fd: (synced.append((os.fstat(fd).st_ino, final.exists())), sync(fd)))
    await store.create("a/b/c", b"x")
    assert synced == [(final.stat().st_ino, False), *((folder.stat().st_ino, True) for folder in final.parents[:3])]


async def test_a_link_leads_nowhere_outside_the_tenants_folder(tmp_path):
    ours, theirs = (Store.open(tmp_path.as_uri(), name) for name in ("ours", "theirs"))
    await theirs.create("inputs/secret", b"x")
    (tmp_path / "ours/inbox").symlink_to(tmp_path / "theirs/inputs")
    for action in (ours.get, ours.delete):
        with pytest.raises(Problem, match="symbolic link"):
            await action("inbox/secret")


async def test_a_store_that_is_down_is_an_outage():
    with pytest.raises(Problem) as raised:
        await on_s3(f"http://127.0.0.1:{free_port()}", "tenant").get("a")
    assert raised.value.reason is Reason.STORE_UNAVAILABLE


async def test_a_store_that_ignores_put_if_absent_is_refused():
    class Careless(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("ETag", '"1"')
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Careless) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            with pytest.raises(Problem) as raised:
                await on_s3(f"http://127.0.0.1:{server.server_port}", "tenant").check_conditional_put()
        finally:
            server.shutdown()
    assert raised.value.reason is Reason.STORE_UNSAFE


@pytest.mark.slow
async def test_credentials_for_the_tenants_prefix_are_enough(endpoint):
    store = Store.open(f"s3://{BUCKET}", "limited", endpoint=endpoint, region="us-east-1", **credentials_of("limited"))
    await store.check_conditional_put()
    assert await keys(store, "scratch") == []
