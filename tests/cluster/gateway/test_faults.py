"""Callers that hang up, and what the gateway stands on going away."""

import contextlib
import gc
import http.client
import ssl
from concurrent.futures import ThreadPoolExecutor

from urllib3 import encode_multipart_formdata

from tests.cluster.gateway.callers import jobs_of, problem, uploads_of
from tests.cluster.platform import PATIENCE
from tests.waiting import wait_for

SIX_MIB = bytes(6 * 2**20)


@contextlib.contextmanager
def all_but_the_end(second, caller, subject):
    body, media_type = encode_multipart_formdata({"subject": subject, "terms": "Marisol", "source": ("a", SIX_MIB)})
    context = ssl.create_default_context(cafile=second.authority)
    headers = {"Authorization": f"Bearer {caller.token}", "Content-Type": media_type, "Content-Length": len(body)}
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", second.port, context=context)) as connection:
        connection.request("POST", "/v1/namespaces/default/jobs", body[:-100], headers)
        yield connection


def test_a_caller_that_hangs_up_or_stalls_leaves_nothing_behind(platform, second, second_caller):
    subject = platform.unique("web")
    with all_but_the_end(second, second_caller, subject):
        wait_for(second.spools)
    wait_for(lambda: second.answered(reason="UploadCut"))
    assert second.spools() == 0
    # Two of these exceed the gateway's room for uploads, so this also shows that the first gave its share back.
    with all_but_the_end(second, second_caller, subject) as connection:
        assert connection.getresponse().status == 408
    assert (second.spools(), uploads_of(platform, subject), jobs_of(platform, subject)) == (0, [], [])


def test_an_upload_of_unstated_length_is_cut_off_at_the_limit(platform, second, second_caller):
    subject = platform.unique("web")
    body, media_type = encode_multipart_formdata({"subject": subject, "source": ("a", SIX_MIB * 2)})
    answer = second_caller.request("POST", "/jobs", {"Content-Type": media_type}, data=iter([body]))
    assert (problem(answer), second.spools(), uploads_of(platform, subject)) == ((413, "TooLarge"), 0, [])


def unavailable(answers):
    assert all("Retry-After" in each.headers for each in answers)
    return set(map(problem, answers))


def test_while_the_store_is_away_the_answer_is_503_and_a_retry_succeeds(platform, caller):
    job, request = caller.finished(), {"subject": platform.unique("web"), "emailTo": "store-away@example.com"}
    folder = platform.cluster.store / "default"
    away = folder.rename(folder.with_name("away"))
    try:
        answers = [caller.submit(**request), caller.get(f"{job}/artifact"), caller.get(f"{job}/evidence")]
        assert caller.get(job).ok
    finally:
        away.rename(folder)
    assert (unavailable(answers), jobs_of(platform, request["subject"])) == ({(503, "StoreUnavailable")}, [])
    assert caller.submit(**request).status_code == caller.get(f"{job}/artifact").status_code == 200
    assert len(platform.mail.inbox[request["emailTo"]]) == 1


def test_while_the_api_server_is_away_the_answer_is_503_and_a_waiting_request_goes_on(platform, second, second_caller):
    caller, early, late = second_caller, platform.unique("web"), platform.unique("web")
    job = caller.finished()
    platform.set_pool(paused={"dispatch": True})
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(caller.submit, subject=early)
        wait_for(lambda: [each for each in jobs_of(platform, early) if each["status"]["phase"] == "Queued"], PATIENCE)
        second.relay.__exit__()
        try:
            answers = [caller.submit(subject=late), caller.get(job), caller.get(f"{job}/artifact")]
            answers.append(caller.replace(token="cannot-be-judged").get(job))
            platform.set_pool(paused={"dispatch": False})
            platform.job(jobs_of(platform, early)[0]["metadata"]["name"]).ends("Completed")
        finally:
            second.relay.__enter__()
        assert waiting.result(60).status_code == 200
    assert (unavailable(answers), uploads_of(platform, late)) == ({(503, "APIUnavailable")}, [])
    assert caller.submit(subject=late).status_code == 200


def test_a_gateway_that_is_told_to_stop_sends_its_waiting_callers_on(platform, caller, second, second_caller):
    platform.set_pool(paused={"dispatch": True})
    subject = platform.unique("web")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(second_caller.submit, subject=subject)
        wait_for(lambda: jobs_of(platform, subject), PATIENCE)
        second.process.terminate()
        status, location = waiting.result(60).status_code, waiting.result().headers["Location"]
    del waiting
    gc.collect()  # An answer holds its connection, and the gateway would wait out its drain for TLS to be closed.
    assert (status, second.process.wait(60)) == (202, 0)
    second.start()
    assert caller.get(location).json()["subject"] == subject
