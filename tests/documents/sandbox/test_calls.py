import asyncio
import os
import pickle
import random
import re
import resource
import signal
import traceback
import tracemalloc

import psutil
import pytest

from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob_documents.jobs import list_looked_for
from pdfjob_documents.sandbox import Sandbox, process, wire
from pdfjob_documents.sandbox.wire import ReplyKind
from pdfjob_documents.work import Document, Finding, Probe, Template, Verification, Work


async def problem_of(call):
    with pytest.raises(Problem) as caught:
        await call
    assert "Quintero" not in "".join(traceback.format_exception(caught.value))
    return caught.value


async def test_typed_values_cross_both_ways(call):
    work = Work((b"\xff\0", b""), DEFAULT_RULES, b"Zo\xc3\xab", Template(files={"main.typ": b"#x"}))
    document = Document(b"%PDF\xff", 2, Verification("clean", ("text",)), (Finding(1, "ssn", (1, 2, 3, 4.5)),))
    assert await call("echo", work, returns=Work) == work
    assert await call("echo", document, returns=Document) == document


async def test_a_large_document_is_not_copied_in_the_parent(call):
    pdf = random.Random(1).randbytes(2**24)
    await call("echo", b"", returns=bytes)
    tracemalloc.start()
    try:
        assert await call("echo", pdf, returns=bytes) == pdf
        assert tracemalloc.get_traced_memory()[1] < 1.2 * len(pdf)
    finally:
        tracemalloc.stop()


async def test_concurrent_calls_take_turns(call):
    assert await asyncio.gather(*(call("echo", n) for n in range(20))) == list(range(20))


async def test_start_preloads_and_the_child_needs_no_asyncio(sandbox, call):
    await sandbox.start(preload=["colorsys"])
    assert {"colorsys", "asyncio"} & set(await call("modules")) == {"colorsys"}


async def test_a_module_that_cannot_be_preloaded_fails_the_start(sandbox):
    assert "ModuleNotFoundError" in (await problem_of(sandbox.start(preload=["absent"]))).message


async def test_a_problem_keeps_its_facts_and_its_child(call):
    pid = await call("os:getpid")
    problem = await problem_of(call("refuse", "EmptyFile", {"source": 2}))
    assert (problem.reason, problem.facts) == (Reason.EMPTY_FILE, {"source": 2})
    assert await call("os:getpid") == pid


@pytest.mark.parametrize(
    ("function", "arguments", "reason", "says"),
    [
        ("segfault", (), Reason.CHILD_CRASHED, "signal 11"),
        ("os:_exit", (7,), Reason.CHILD_CRASHED, "exit status 7"),
        ("grow", (2**28,), Reason.OUT_OF_MEMORY, "256 MiB"),
        ("echo", (bytes(2**28),), Reason.OUT_OF_MEMORY, "256 MiB"),
    ],
    ids=["segfault", "exit", "allocation", "input larger than memory"],
)
async def test_a_failure_costs_one_attempt_and_one_child(call, function, arguments, reason, says):
    pid = await call("os:getpid")
    problem = await problem_of(call(function, *arguments))
    assert (problem.reason, problem.reason.effect) == (reason, Effect.RETRY)
    assert says in problem.message
    assert not psutil.pid_exists(pid)
    assert await call("echo", 1) == 1


async def test_an_exception_is_our_own_fault_and_brings_its_frames_but_not_its_text(call):
    pid = await call("os:getpid")
    problem = await problem_of(call("fail"))
    assert (problem.reason, problem.reason.effect) == (Reason.INTERNAL_ERROR, Effect.WAIT)
    assert "ValueError at functions/inside.py:" in problem.message
    assert [re.sub(r":\d+", "", frame) for frame in problem.stack[-2:]] == [
        "sandbox/child.py in _run",
        "functions/inside.py in fail",
    ]
    assert not psutil.pid_exists(pid)


@pytest.mark.slow
async def test_the_time_limit_is_for_each_stage(sandbox, call):
    await sandbox.start(preload=["inside"])
    seen = []
    await call("stages", ["Rendering", "Redacting", "Verifying"] * 8, 0.05, on_stage=seen.append, timeout=1)
    assert seen == [Phase.RENDERING, Phase.REDACTING, Phase.VERIFYING] * 8
    pid = await call("os:getpid")
    problem = await problem_of(call("hang", on_stage=seen.append, timeout=1))
    assert (problem.reason, problem.facts) == (Reason.TIMED_OUT, {"stage": "redacting", "seconds": 1})
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_stopping_a_call_kills_the_child_and_removes_its_files(sandbox, call, how):
    pid, scratch = await call("os:getpid"), await call("os:getcwd")
    hanging = asyncio.Event()
    task = asyncio.create_task(call("hang", on_stage=lambda _: hanging.set()))
    await hanging.wait()
    if how == "cancel":
        task.cancel()
    else:
        await sandbox.close()
    with pytest.raises(asyncio.CancelledError if how == "cancel" else Problem):
        await task
    assert not psutil.pid_exists(pid)
    assert not os.access(scratch, os.F_OK)
    assert await call("echo", 1) == 1


async def test_the_callers_own_exception_is_not_blamed_on_the_child(call):
    def on_stage(_):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        await call("hang", on_stage=on_stage)
    assert await call("echo", 1) == 1


async def test_a_child_that_died_while_idle_costs_no_job(call):
    pid = await call("os:getpid")
    os.kill(pid, signal.SIGKILL)
    await asyncio.to_thread(os.waitid, os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert await call("os:getpid") != pid


async def test_a_child_is_replaced_when_it_has_grown_or_served_long(call, monkeypatch):
    first = await call("grow", 0)
    assert [await call("grow", size) for size in (2**20, 2**26)] == [first, first]
    monkeypatch.setattr(process, "_MAX_CALLS", 2)
    second, same, third = [await call("os:getpid") for _ in range(3)]
    assert first != second == same != third


async def test_a_child_is_kept_when_a_later_call_loads_its_models(call):
    async with Sandbox(memory_bytes=2**29, model_bytes=192 * 2**20) as sandbox:
        pids = [await call("grow", mebibytes * 2**20, box=sandbox) for mebibytes in (0, 100, 90, 0, 100, 0)]
    assert pids[0] == pids[4] != pids[5]


async def test_the_childs_cpu_time_is_accounted_to_the_parent(sandbox, call):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    await call("burn", 0.2)
    await sandbox.close()
    assert sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before >= 0.2


def framed(text):
    return wire.HEADER.pack(len(text), 0) + text


def said(kind, value):
    return b"".join(wire.encode_reply(kind, value))


LIES = {
    "a pickle": framed(pickle.dumps(Probe((), 1, 0))),
    "endless nesting": framed(b"[" * 50_000),
    "a huge reply": wire.HEADER.pack(2**40, 0),
    "huge bytes": wire.HEADER.pack(0, 1) + wire.LENGTH.pack(2**40),
    "the wrong type": said(ReplyKind.RESULT, {"pages": "Marisol Quintero"}),
    "a stage that is not its own": said(ReplyKind.STAGE, "Delivering"),
    "endless stages": said(ReplyKind.STAGE, "Rendering") * 100,
    "an outcome that is not its own": said(ReplyKind.PROBLEM, ["Cancelled", {}]),
    "missing facts": said(ReplyKind.PROBLEM, ["EmptyFile", {}]),
    "text as a location": said(ReplyKind.ERROR, ["ValueError", [["x.py", 1, "Marisol Quintero\n"]]]),
}


@pytest.mark.parametrize("lie", LIES)
async def test_the_child_is_not_believed(call, lie):
    problem = await problem_of(call("say", LIES[lie], returns=Probe))
    assert problem.reason == Reason.CHILD_CRASHED
    assert "malformed" in problem.message


def test_a_damaged_reply_parses_or_raises_value_error():
    rng = random.Random(2)
    text = wire.encode_reply(ReplyKind.RESULT, {"pdf": b"x", "boxes": [[1, 2.5], None]})[1]
    refused = 0
    for _ in range(3000):
        damaged = bytearray(text)
        start = rng.randrange(len(text))
        damaged[start : start + rng.randrange(4)] = rng.choices(b'[]{}",:-19e\xff', k=rng.randrange(3))
        try:
            assert wire.parse_reply(bytes(damaged), [b"x"])[0] is ReplyKind.RESULT
        except ValueError:
            refused += 1
    assert 0 < refused < 3000


async def test_a_wrapped_function_takes_keywords_and_gives_its_annotated_type(sandbox):
    work = Work((b"{}",), DEFAULT_RULES)
    assert await sandbox.wrap(list_looked_for, timeout=60)(work=work) == list_looked_for(work)
