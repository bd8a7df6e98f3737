import os
from pathlib import Path

import pytest

from pdfjob_documents.sandbox import Sandbox


@pytest.fixture(autouse=True)
def _importable_functions(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("functions")), prepend=os.pathsep)


@pytest.fixture
async def sandbox():
    async with Sandbox(memory_bytes=2**28) as sandbox:
        yield sandbox


@pytest.fixture
def call(sandbox):
    def call(function, *arguments, returns=object, timeout=60, box=sandbox, **options):
        name = function if ":" in function else f"inside:{function}"
        return box.call(name, *arguments, returns=returns, timeout=timeout, **options)

    return call
