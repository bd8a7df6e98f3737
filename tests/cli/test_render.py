import json
import shutil

import pytest
from click.testing import CliRunner

from pdfjob_cli.main import main
from pdfjob_documents.api import produce
from tests.documents.render.orders import EXAMPLES, example, work

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(command):
    return CliRunner().invoke(main, f"render {command} -o out.pdf".split(), catch_exceptions=False)


@pytest.mark.parametrize(("name", "profile"), [("receipt", "PDF/A-2b"), ("transcript", "Letter")])
def test_another_process_at_another_time_gives_the_same_bytes(name, profile, folder):
    assert run(f"{name} {name}.json --profile {profile.lower()}").exit_code == 0
    assert (folder / "out.pdf").read_bytes() == produce(work(example(name), name, profile=profile)).pdf


def test_a_folder_is_previewed_with_a_policy_and_terms(folder):
    (folder / "terms.txt").write_text("2207\n")
    result = run("letter letter.json --policy policy.yaml --terms terms.txt")
    assert (result.exit_code, result.stdout) == (
        0,
        "out.pdf: verified; 1 page, removed 1 iban, 3 term; "
        "looked for email, phone, ssn, card, iban, pattern record-number, terms, fields\n",
    )


def test_an_empty_terms_file_gets_a_warning(folder):
    (folder / "terms.txt").touch()
    result = run("receipt receipt.json --terms terms.txt")
    assert (result.exit_code, "terms.txt is empty" in result.stderr) == (0, True)


def test_a_missing_folder_is_named_before_any_work(folder):
    result = CliRunner().invoke(main, ["render", "receipt", "receipt.json", "-o", "absent/out.pdf"])
    assert (result.exit_code, f"no folder {folder / 'absent'}" in result.stderr) == (2, True)


def test_rejected_data_leaves_no_result_not_even_an_earlier_one(folder):
    (folder / "out.pdf").write_text("earlier")
    result = run("receipt transcript.json")
    assert (result.exit_code, "merchant" in result.stderr, (folder / "out.pdf").exists()) == (3, True, False)


def test_a_link_out_of_the_templates_folder_is_refused(folder):
    (folder / "letter/order.json").symlink_to(folder / "receipt.json")
    result = run("letter letter.json")
    assert (result.exit_code, "leaves the template's folder" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("file", "source", "says"),
    [
        ("main.typ", "\n#panic(json(bytes(sys.inputs.data)).plan)", "main.typ, line 2: panicked with"),
        ("main.html", "\n{{ data[plan] }}", "main.html, line 2: 'dict object' has no attribute"),
    ],
)
def test_a_templates_error_is_shown_whole(folder, file, source, says):
    (folder / "broken").mkdir()
    (folder / "broken" / file).write_text(source)
    (folder / "data.json").write_text('{"plan": "Platinum 4471"}')
    result = run("broken data.json")
    assert (result.exit_code, says in result.stderr, "Platinum 4471" in result.stderr) == (3, True, True)
    assert ".entry" not in result.stderr


def test_the_sandbox_reads_the_fetched_fonts(folder):
    (folder / "data.json").write_text(json.dumps(example("transcript", title="Thanks 👍 שלום")))
    assert run("transcript data.json").exit_code == 0
    assert (folder / "out.pdf").read_bytes() == produce(work((folder / "data.json").read_bytes(), "transcript")).pdf
