"""Reads a RedactionPolicy from the same manifest that kubectl applies."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from pdfjob.resources.meta import API_VERSION
from pdfjob.resources.policy import DEFAULT_RULES, Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect import check_policy


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last and so drop rules without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value == "regex" and _is_cut_by_a_comment(value):
                raise _invalid(
                    f"on line {key.start_mark.line + 1}, YAML takes # for a comment; put the regex in single quotes"
                )
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise _invalid(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _is_cut_by_a_comment(node: yaml.Node) -> bool:
    """Tell whether an unquoted value runs into a # that has no space after it, as a comment would."""
    if not isinstance(node, yaml.ScalarNode) or node.style or not node.end_mark.buffer:
        return False
    return bool(re.compile(r" #(?:[^\w\s#]|\d| \\)").match(node.end_mark.buffer, node.end_mark.pointer))


def load_rules(path: Path | None) -> Rules:
    """Read and check the one policy in a file, which may hold other manifests too. No path means the default."""
    if path is None:
        return DEFAULT_RULES
    policies = [item for item in read_yaml(path) if isinstance(item, dict) and item.get("kind") == "RedactionPolicy"]
    if len(policies) != 1:
        raise _invalid(f"{path} must hold one manifest of kind RedactionPolicy, and holds {len(policies)}")
    if policies[0].get("apiVersion") != API_VERSION:
        raise _invalid(f"apiVersion must be {API_VERSION}")
    stray = policies[0].keys() - {"apiVersion", "kind", "metadata", "spec", "status"}
    if stray:
        raise _invalid(f"{min(map(str, stray))} is not a field of a manifest; rules are indented under spec")
    try:
        rules = Rules.model_validate(_without_nulls(policies[0].get("spec")))
    except ValidationError as error:
        fault = error.errors()[0]
        expected = "Input should be a list" if fault["type"] == "tuple_type" else fault["msg"]
        raise _invalid(f"{'.'.join(map(str, ('spec', *fault['loc'])))}: {expected}") from None
    for index, region in enumerate(rules.regions):  # On a cluster, the API server refuses this.
        left, top, right, bottom = region.box
        if not (left < right and top < bottom):
            raise _invalid(f"spec.regions.{index}.box is [left, top, right, bottom], with an area")
    check_policy(rules)
    return rules


def read_yaml(path: Path) -> list[Any]:
    try:
        return list(yaml.load_all(path.read_bytes(), _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; put a regex in single quotes" if "unknown escape" in str(error.problem) else ""
        raise _invalid(f"{path} is not YAML at line {line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise _invalid(f"{path} is not YAML in UTF-8 or UTF-16") from None


def _without_nulls(value: Any, depth: int = 2) -> Any:
    """Drop each key that has no value, as the API server does."""
    if isinstance(value, dict) and depth:
        return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
    return value


def _invalid(cause: str) -> Problem:
    return Problem(Reason.INVALID_POLICY, cause=cause)
