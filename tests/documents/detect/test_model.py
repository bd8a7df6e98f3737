"""`person` and `address`, with the real model, and what happens without one."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import save_file

from pdfjob.model import canonical
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob_documents.api import produce
from pdfjob_documents.detect import Detector, check_rules, prepare
from pdfjob_documents.detect.models import folder, tagger
from pdfjob_documents.detect.views import View
from pdfjob_documents.work import Work
from tests.documents.detect.marks import marked
from tests.documents.making import line, saved, simple
from tests.documents.render.orders import said

pytestmark = pytest.mark.slow

RULES = Rules(detectors=("person", "address"))


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize(
    "text",
    [
        "The keys are with «Priya Raman» until the end of the week.",
        "Please ask «Zoë Achterberg» whether Dr «Nwosu» has replied.",
        "😀 Could you transfer the lease to «Matthew Hill» today?",
        "After the interview, «van Clootwijck» said nothing.",
        "Send it to «88 Alder Street, Apt 4, Oakland, CA 94607» before noon.",
        "We moved to «14 Linden Road\nLeeds\nLS6 2ND» last year.",
        "Forward the post to «Ekstigen 636\n98377 Trollhättan».",
        "The office is at «12 rue des Lilas, 75011 Paris».",
        "The total for order 4471902 is 1,284.50, and the refund will take 3 days.",
        "The app crashes when I upload a PDF of 10 MB.",
    ],
)
def test_people_and_places_are_found_in_any_letter_case(text, case, model):
    assert marked(Detector(RULES), case(text)) == case(text)


def test_a_name_is_found_anywhere_in_a_text_longer_than_the_models_window(model):
    text = " ".join(f"On Monday the Board met «{name}»." for name in ["Priya Raman", "Daniel Okonkwo"] * 30)
    assert marked(Detector(Rules(detectors=("person",))), text) == text


TOLD = "I met Priya Raman in New York", "the file raman_2 has a new cover"


def test_in_a_template_a_name_found_once_goes_everywhere_but_not_each_word_of_a_place(model, judge):
    text = judge.text(produce(replace(said(*TOLD), rules=RULES)).pdf)
    assert "I met [person removed] in [address removed]" in text
    assert "the file [removed]_2 has a new cover" in text


def test_and_so_in_an_upload(model, judge):
    pdf = produce(Work((saved(simple(line(". ".join(TOLD)))),), RULES)).pdf
    assert "I met in . the file _2 has a new cover" in " ".join(judge.text(pdf, "-raw").split())


def test_the_model_is_part_of_the_version_only_where_it_is_used():
    assert RULES.version != RULES.replace(model="team/own").version
    assert RULES.version == Rules(detectors=("address", "person"), model=RULES.model).version


@pytest.mark.parametrize("detectors", [("person",), ("email",)])
def test_the_first_releases_default_is_the_built_in_model_and_changes_no_version(detectors):
    unnamed = Rules(detectors=detectors)
    digested = {"detectors": list(detectors)} | ({"model": "dslim/distilbert-NER"} if unnamed.needs_model else {})
    first_version = hashlib.sha256(canonical(digested)).hexdigest()
    assert unnamed.version == unnamed.replace(model="dslim/distilbert-NER").version == first_version


def test_a_stored_policy_with_the_first_releases_default_runs_the_built_in_model(model):
    assert folder.fetch("dslim/distilbert-NER") == folder.ready_folder("dslim/distilbert-NER") == model


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """No model, and a hub on loopback that has none either. The result lists what it was asked for."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PDFJOB_MODEL_DIR", str(tmp_path))
        yield asked
        hub.shutdown()


def test_without_its_model_a_policy_gives_no_document(empty):
    with pytest.raises(Problem, match="could not be downloaded") as raised:
        prepare(RULES)
    assert (raised.value.reason.effect, bool(empty)) == (Effect.WAIT, True)
    for work in replace(said("Hello"), rules=RULES), Work((saved(simple(line("Hello"))),), RULES):
        with pytest.raises(Problem) as raised:
            produce(work)
        assert raised.value.reason is Reason.MODEL_UNAVAILABLE


def test_only_the_default_model_is_ever_downloaded(empty):
    with pytest.raises(Problem, match="team/own is missing"):
        prepare(RULES.replace(model="team/own"))
    assert empty == []


def test_a_copied_folder_serves_a_closed_network(model, empty, tmp_path):
    (tmp_path / model.parent.name).symlink_to(model.parent)
    prepare(RULES)
    assert (marked(Detector(RULES), "Ask Priya Raman."), empty) == ("Ask «Priya Raman».", [])


def test_a_damaged_model_is_unavailable(model, empty, tmp_path):
    damaged = tmp_path / RULES.model
    damaged.mkdir(parents=True)
    for name in folder.GRAPH, folder.CONFIG, folder.VOCABULARY:
        with (model / name).open("rb") as whole:
            (damaged / name).write_bytes(whole.read(300_000))
    with pytest.raises(Problem, match="is damaged"):
        Detector(RULES).find("Ask Priya Raman.")


def bert(own, labels):
    """Build a BERT of one layer, which gives every word its first label."""
    shapes = {f"embeddings.{name}_embeddings.weight": (200, 8) for name in ("word", "position", "token_type")}
    dense = "attention.self.query attention.self.key attention.self.value attention.output.dense intermediate.dense"
    for name in *dense.split(), "output.dense":
        shapes |= {f"encoder.layer.0.{name}.weight": (8, 8), f"encoder.layer.0.{name}.bias": 8}
    for name in "embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output":
        shapes |= {f"{name}.LayerNorm.weight": 8, f"{name}.LayerNorm.bias": 8}
    weights = {f"bert.{name}": np.ones(shape, np.float32) for name, shape in shapes.items()}
    weights |= {"classifier.weight": np.zeros((3, 8), np.float32), "classifier.bias": np.float32([9, 0, 0])}
    config = {"model_type": "bert", "num_attention_heads": 2, "num_hidden_layers": 1}
    own.mkdir(parents=True)
    save_file(weights, own / folder.WEIGHTS)
    (own / folder.CONFIG).write_text(json.dumps(config | {"id2label": dict(enumerate(labels))}))
    (own / folder.VOCABULARY).write_text("[UNK]\n[CLS]\n[SEP]\nThe\nthe\n")


def test_a_teams_own_model_is_converted_where_it_lies(empty, tmp_path):
    bert(tmp_path / "team/own", ["B-PER", "B-LOC", "O"])
    prepare(RULES.replace(model="team/own"))
    assert tagger.load(tmp_path / "team/own").tag(View("the Zyx"))[1].person > 0.99


@pytest.mark.parametrize(
    "text",
    [
        "Send it to «88 Alder Street, Apt 4» before noon.",
        "Wir wohnen: «Gartenstraße 12\n30161 Hannover».",
        "Envoyez-le au «12 rue des Lilas, 75011 Paris».",
    ],
)
def test_a_teams_own_model_knows_only_places_and_layouts_make_them_addresses(text, empty, tmp_path):
    bert(tmp_path / "team/own", ["B-LOC", "B-PER", "O"])
    rules = Rules(detectors=("address",), model="team/own")
    prepare(rules)
    plain = text.replace("«", "").replace("»", "")
    found = [plain[span.start : span.end] for span in Detector(rules).find(plain) if span.reason == "a postal address"]
    assert len(found) == 1
    assert text.partition("«")[2].partition("»")[0] in found[0]


def test_a_model_for_another_task_is_refused(empty, tmp_path):
    bert(tmp_path / "team/own", ["good", "bad", "O"])
    with pytest.raises(Problem, match="PER and LOC labels"):
        prepare(RULES.replace(model="team/own"))


def test_without_the_extra_the_policy_is_invalid(monkeypatch):
    monkeypatch.setattr(folder, "find_spec", lambda _: None)
    with pytest.raises(Problem, match="`model` extra"):
        check_rules(RULES)
