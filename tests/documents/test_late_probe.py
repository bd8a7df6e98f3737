"""A worker refuses all that intake would have, since intake leaves heavy work unprobed."""

import pytest

from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents import api
from pdfjob_documents.work import Template, Work

PAGE = {"main.html": b"<p>Hello</p>"}


@pytest.mark.parametrize("function", [api.probe, api.produce, api.build_remote_page])
@pytest.mark.parametrize(
    ("sources", "files", "reason"),
    [
        ((b"{}",), PAGE | {"unused.html": b"{% if"}, Reason.INVALID_TEMPLATE),
        ((b"{}", b"{}"), PAGE, Reason.WRONG_SOURCES),
    ],
)
def test_a_template_is_refused_alike_by_the_probe_and_before_any_rendering(function, sources, files, reason):
    with pytest.raises(Problem) as caught:
        function(Work(sources, DEFAULT_RULES, template=Template(None, files)))
    assert caught.value.reason is reason
