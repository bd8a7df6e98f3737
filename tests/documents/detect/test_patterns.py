"""A pattern means what was typed, or is refused with the cause."""

import pytest

from pdfjob.resources.policy import Pattern, Rules
from pdfjob.resources.reasons import Problem
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_documents.detect import Detector, check_policy, check_rules
from tests.documents.detect.marks import marked


def build_rules(regex):
    return Rules(patterns=(Pattern(name="mine", regex=regex),))


@pytest.mark.parametrize(
    ("regex", "cause"),
    [
        ("\bRx[0-9]+", "single quotes"),
        ("Rx\x01", "control character"),
        ("Rx\u200b[0-9]+", "invisible"),
        ("Rx\\d+\n", "YAML block"),
        ("Rx\\d+|\nID\\d+", "YAML block"),
        (r"“Rx\d+”", "curly quotes"),
        (r"‘\d{6}’", "curly quotes"),
        (r'"Rx\d+"', "second pair"),
        (r'r"Rx\d+"', "source code"),
        (r"/rx\d+/i", "delimiters"),
        (r"/\d\d\/\d{4}/", "delimiters"),
        (r"Rx\\d+", "doubled"),
        (r"\\bsecret", "doubled"),
        (r"example\\.org", "doubled"),
        (r"\d{3, 5}", "count"),
        (r"A\d{,5}", "count"),
        (r"$\d+", "dollar"),
        *((regex, "dollar") for regex in (r"$[\d,]+", r"US$\s?\d+", r"$Rx\d+")),
        (r"Rx^\d+", "start of a line"),
        *((regex, "curly quote") for regex in (r"“Rx\d+", '“Rx\\d+"', r"«Rx\d+»", r"“Rx\d+”,", r"(?i)“Rx\d+”")),
        *((regex, "delimiters") for regex in (r"/https?://\w+/i", r"Rx\d+/i", r"m/Rx\d+/", r"(?i)/Rx\d+/")),
        *((regex, "count") for regex in (r"Rx\d{6", r"\d{3–5}", r"\d{3..5}", r"\d｛6｝", r"Rx[\d{6}]", r"\d\{6\}")),
        *((regex, "backslash") for regex in ("Rx/d{6}", "Rx¥d+")),
        *((regex, "flag") for regex in (r"(i?)Rx\d+", r"Rx\d+(?i)")),
        ("Rx\xa0[0-9]+", "invisible"),
        ("MRN-*", "wildcard"),
        ("MRN-######", "# for a digit"),
        (r"[:digit:]+", "named class"),
        (r"[0–9]+", "dash"),
        (r"\b\d*\b", "empty text"),
        (r"Rx\d+|", "empty text"),
        (r"(?<=Rx)\d+", "look-around"),
        (r"(a)\1", "back-references"),
        (r"(Okafor", r"RE2: missing \)"),
    ],
)
def test_a_slip_is_refused_with_its_cause(regex, cause):
    with pytest.raises(Problem, match=f"pattern mine .*{cause}") as refusal:
        check_policy(build_rules(regex))
    assert "Okafor" not in str(refusal.value)


@pytest.mark.parametrize(
    "regex",
    [
        *(r"“[^”]*”", r"“.+?”", r'"[A-Z][a-z]+"', r'"pin": "\d+"', r"O[’']Neil", r"/users/\d+/", r"/u/\w+", r"[/]\d+/"),
        *(r"CORP\\\w+", r"CORP\\[a-z]+", r"C:\\Users\\bob", r"C:\\docs\\.*", r"\$\d+", r"[$]\d+", r"\d+$", r"\{3, 5\}"),
        *(r"Name:$\n^\w+", r"(?:^|x)\d+(?:$|y)", r"\b^Rx\d+$\b", r"\s*^Rx", r"Rx$[\r\n]+\d", r"[\x{41}\x{42}]\d"),
        *(r"\d+ mg/g", r"/d/\w+", r"\d+”", r"“[^”]+", r"Rx #\d+", r"MRN-\d*", "Rx[ \xa0][0-9]+", r"\d{3,}-\w{2}"),
        *("a\tb", "Note:[^\n]+", "Name\n[A-Z]+", r"[[:digit:]]+", r"\d+[–—-]\d+", r"\x08", r"(?i)\bRx ?#? ?\d{6,}"),
    ],
)
def test_a_pattern_that_means_what_it_says_is_accepted(regex):
    assert check_policy(build_rules(regex)) is None


def test_a_job_that_already_has_a_mistyped_pattern_still_runs():
    assert check_rules(build_rules(r"/rx\d+/i")) is None


@pytest.mark.parametrize(("written", "cause"), [(r"Rx #\d+", "comment"), (r'"Rx\d+"', "single quotes")])
def test_yaml_that_changes_a_pattern_is_refused(tmp_path, written, cause):
    path = tmp_path / "policy.yaml"
    head = "apiVersion: pdfjob.dev/v1\nkind: RedactionPolicy\nspec:\n  patterns:\n    - name: mine\n      regex: "
    path.write_text(f"{head}{written}\n")
    with pytest.raises(Problem, match=cause):
        load_rules(path)
    path.write_text(f"{head}Rx\\d+ # prescriptions\n")
    assert load_rules(path).patterns[0].regex == r"Rx\d+"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("regex", "case"),
    [
        ("Notes:.*", "Rent 900\n«Notes: has asthma»\nSalary 4200\n«Notes: none»\n17"),
        (r"Notes:[^\n]*", "«Notes: has asthma»\nSalary"),
        (r"Notes: [\w ]+", "«Notes: has asthma»\nSalary 4200"),
        (r"Notes:(?: \w+)+", "«Notes: asthma»\nSalary"),
        (r"Notes:.{0,20}", "«Notes: has bad asthma»\nSalary 4200"),
        ("Notes: .+", "Rent\n«Notes:\nhas asthma»\nSalary 4200\nRent 900"),
        (".*asthma.*", "Rent 900\n«has asthma now»\nSalary"),
        ("Notes:.*end", "«Notes: the end»\nSalary is paid at the end"),
        (r"^\d{4}$", "«1234»\nRent 9000\n«5678»\n9000 due"),
        (r"^ID-\d{8}$", "Rent\n«ID-1234\n5678»\nSalary"),
        (r"ID-\d{8}.*", "Rent\n«ID-1234\n5678 active»\nSalary\nRent"),
        (r"ID-\d{8}", "«ID-\n1234\n5678» and"),
        (r"ID-\w+", "«ID-4471»\nThanks to «ID-44\n71»."),
        (r"Dr \w+(?: \w+)?", "«Dr Ines\nOkafor», who wrote"),
        (r"(?s)BEGIN.*END", "a «BEGIN\nb\nEND» c"),
    ],
)
def test_a_wildcard_ends_with_its_line_and_a_wrapped_value_is_found(regex, case, line_end):
    case = case.replace("\n", line_end)
    assert marked(Detector(build_rules(regex)), case) == case
