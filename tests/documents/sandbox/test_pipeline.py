import pytest
import typst

from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents import api
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Work


@pytest.mark.slow
async def test_the_pipeline_gives_the_same_result_inside_as_outside():
    work = Work((typst.compile(b'#"Write to marisol@example.com today."'),), DEFAULT_RULES)
    stages = []
    async with Sandbox() as sandbox:
        with pytest.raises(Problem) as caught:
            await sandbox.probe(Work((b"",), DEFAULT_RULES))
        assert caught.value.reason == Reason.EMPTY_FILE
        assert await sandbox.probe(work) == api.probe(work)
        inside = await sandbox.produce(work, stages.append)
    outside = api.produce(work)
    assert (inside.pdf, inside.findings) == (outside.pdf, outside.findings)
    assert [finding.kind for finding in inside.findings] == ["email"]
    assert stages == [Phase.RENDERING, Phase.REDACTING, Phase.VERIFYING]
