"""The operator's sandboxes: few, small, each for one tenant, and the only place where a tenant's input is parsed."""

import asyncio
import io
import random
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from pdfjob.resources.job import PRIORITIES
from pdfjob.resources.policy import DEFAULT_RULES, Pattern, Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Work
from pdfjob_operator.probes import CHILDREN, ProbePool
from tests.clock import ManualClock
from tests.heavy_pdf import make_heavy_pdf
from tests.operator.fakes import FakeSandbox

ROOT = Path(__file__).parents[2]
PDF = (ROOT / "examples/rental-application.pdf").read_bytes()
RULES = Rules(patterns=(Pattern(name="code", regex="x+"),))


@pytest.fixture
async def pool():
    pool = ProbePool(Sandbox)
    yield pool
    await pool.release("shop")


async def probe(pool, source):
    async def load():
        return Work((source,), DEFAULT_RULES)

    return await pool.probe("shop", "Normal", load)


def make_photo():
    saved = io.BytesIO()
    Image.new("RGB", (4000, 3000)).save(saved, "JPEG")
    return saved.getvalue()


async def test_a_small_child_judges_ordinary_files_and_leaves_heavy_ones_to_a_worker(pool):
    heic = (ROOT / "tests/documents/ocr/salary.heic").read_bytes()
    assert [(await probe(pool, source)).pages for source in (PDF, make_photo(), heic)] == [1, 1, 1]
    assert (await probe(pool, make_heavy_pdf(1000, padding=15 * 2**20))).pages == 1
    with pytest.raises(Problem, match="damaged"):
        await probe(pool, b"%PDF-1.4 startxref 0 %%EOF")
    assert isinstance(await probe(pool, make_heavy_pdf(300_000)), Problem)
    assert isinstance(await probe(pool, make_heavy_pdf(0, spaces=150 * 2**20)), Problem)
    with pytest.raises(Problem, match="ends too soon"):
        await probe(pool, PDF[:1000])


async def test_a_policy_past_the_limit_is_refused_in_the_sandbox(pool):
    def build_rules(count, regex):
        return Rules(patterns=tuple(Pattern(name=f"p{number}", regex=f"{regex}{number}") for number in range(count)))

    await pool.check_policy("shop", build_rules(128, r"(?i)\bRx ?\pL+\d{6,}"))
    with pytest.raises(Problem, match="up to p33 compile to more than 4000000 RE2 instructions") as caught:
        await pool.check_policy("shop", build_rules(128, r"\pL{2,100}"))
    assert caught.value.reason is Reason.INVALID_POLICY
    with pytest.raises(Problem, match="p0 needs more than 2 MiB"):
        await pool.check_policy("shop", build_rules(1, r"\pL{2,500}"))


async def test_a_child_that_earlier_jobs_made_large_is_replaced_to_judge_a_bad_file():
    class Grown(FakeSandbox):
        async def close(self):
            self.peak_resident_bytes = 0

    sandbox = Grown()
    sandbox.peak_resident_bytes = 100 * 2**20
    with pytest.raises(Problem, match="damaged"):
        await probe(ProbePool(lambda **_: sandbox), b"damaged")
    assert sandbox.probes == 2


async def test_a_verdict_is_one_tenants_and_a_failed_check_is_made_again_later():
    clock, sandbox = ManualClock(), FakeSandbox()
    pool = ProbePool(lambda **_: sandbox, clock)
    sandbox.policy_problem = Problem(Reason.CHILD_CRASHED, cause="signal 9")
    failures = await asyncio.gather(*(pool.check_policy("shop", RULES) for _ in range(3)), return_exceptions=True)
    assert ({failure.reason for failure in failures}, sandbox.policy_checks) == ({Reason.INTERNAL_ERROR}, 1)
    sandbox.policy_problem = None
    for _ in range(3):
        clock.jump(60)
        await pool.check_policy("shop", RULES)
    assert sandbox.policy_checks == 2
    await pool.check_policy("rentals", RULES)
    assert sandbox.policy_checks == 3


@pytest.mark.parametrize("seed", range(20))
async def test_children_are_few_and_each_serves_one_tenant_whatever_is_cancelled(seed):
    chance, clock, alive, tasks = random.Random(seed), ManualClock(), set(), []

    class Child:
        tenant = None

        def __init__(self, **_):
            pass

        async def close(self):
            alive.discard(self)
            await asyncio.sleep(0)

    pool = ProbePool(Child, clock)

    async def use(tenant):
        async with pool.borrow(tenant, chance.choice(PRIORITIES)) as child:
            assert child.tenant in (None, tenant)
            child.tenant = tenant
            alive.add(child)
            assert len(alive) <= CHILDREN
            await clock.sleep(chance.random())

    for _ in range(100):
        tasks.append(asyncio.create_task(use(chance.choice("abcde"))))
        await asyncio.sleep(0)
        if chance.random() < 0.3:
            chance.choice(tasks[-5:]).cancel()
        if chance.random() < 0.1:
            await pool.release(chance.choice("abcde"))
        clock.jump(chance.random() / 2)
    await clock.advance(200)
    assert all(task.cancelled() or task.result() is None for task in tasks)
    for tenant in "abcde":
        await pool.release(tenant)
    assert not alive


def test_the_operator_and_the_gateway_import_no_parser_even_to_start_a_sandbox(tmp_path):
    script = (
        "import pathlib, sys, pdfjob_gateway.main, pdfjob_operator.main, pdfjob_documents.sandbox.allowed as allowed;"
        "allowed.build_environment(pathlib.Path()); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    parsers = {"re2", "pikepdf", "pypdfium2", "playa", "PIL", "numpy", "typst", "weasyprint", "jinja2", "bs4"}
    assert not parsers & set(loaded.stdout.split())
