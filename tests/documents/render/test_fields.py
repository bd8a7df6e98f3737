import pytest

from pdfjob.resources.policy import DEFAULT_RULES, Fields
from pdfjob_documents.render.steps import redact_data
from tests.documents.render.orders import own, work

DATA = {"people": [{"name": "Ada", "role": "owner"}, {"name": "Ben", "role": "guest"}], "shop": {"name": "Elm"}}


def redacted(data, detectors=DEFAULT_RULES.detectors, **fields):
    return redact_data(work(data, own(""), DEFAULT_RULES.replace(detectors=detectors, fields=Fields(**fields)))).data


@pytest.mark.parametrize(
    ("fields", "gone"),
    [
        ({}, ""),
        ({"redact": ["people"]}, "Ada owner Ben guest"),
        ({"redact": ["people.*.name"]}, "Ada Ben"),
        ({"redact": ["People.Name"]}, "Ada Ben"),
        ({"redact": ["$.people[*].name"]}, "Ada Ben"),
        ({"redact": ["people[1].name"]}, "Ben"),
        ({"redact": ["*.name"]}, "Ada Ben Elm"),
        ({"redact": ["people.*"], "keep": ["people.role"]}, "Ada Ben"),
        ({"redact": ["*.name"], "keep": ["shop.name"]}, "Ada Ben"),
        ({"redact": ["shop.name"], "keep": ["shop.name"]}, "Elm"),
    ],
)
def test_the_most_particular_rule_decides(fields, gone):
    left = str(redacted(DATA, **fields))
    assert [value for value in ("Ada", "owner", "Ben", "guest", "Elm") if value not in left] == gone.split()


def test_by_default_the_customer_goes_and_the_merchant_stays_unless_the_policy_says_otherwise():
    data = {"customer": {"tier": "gold", "age": 41}, "merchant": {"phone": "+1 202 555 0100"}}
    assert redacted(data) == data | {"customer": {"tier": "[removed]", "age": "[removed]"}}
    assert redacted(data, keep=["customer"], redact=["merchant"]) == data | {"merchant": {"phone": "[removed]"}}


def test_a_removed_value_goes_everywhere_unless_it_identifies_nobody():
    data = {"customer": {"name": "Ines Okafor", "country": "US", "pets": 1}, "note": "OKAFOR sent us 1 form"}
    assert redacted(data)["note"] == "[removed] sent us 1 form"


@pytest.mark.parametrize("typed", ["\x1b[1;32mOkafor\x1b[0m", "Oka\u200bfor", "Oka\x00for", "\u202eOkafor"])
def test_what_is_not_printed_hides_nothing(typed):
    assert redacted({"customer": {"name": "Ines Okafor"}, "note": f"Ms {typed}"})["note"] == "Ms [removed]"


def test_a_kept_value_stays_everywhere():
    data = {"merchant": {"phone": "+1 202 555 0100"}, "note": "+1 202 555 0100 or +1 202 555 0101"}
    assert redacted(data)["note"] == "+1 202 555 0100 or [phone removed]"


def test_keys_and_numbers_are_scanned_and_a_key_is_its_values_label():
    data = {"ann@example.com": 4111111111111111, "passportNumber": "X1234567", "orderNumber": "4155550132"}
    assert redacted(data, ("email", "card", "passport", "phone")) == {
        "[email removed]": "[card removed]",
        "passportNumber": "[passport removed]",
        "orderNumber": "4155550132",
    }
