"""Documents keep the identifiers of release 0.2.0, so that a receiver files no second copy."""

import json
from pathlib import Path

import pytest
from support.golden_documents import build_cases, summarize_documents

GOLDEN = json.loads(Path(__file__).with_name("golden_documents.json").read_text("utf-8"))
IDENTIFIER_KEYS = ("study_uid", "series_uid", "instance_uid", "fhir_id", "fhir_identifier")
# The keys whose values are pinned besides the identifiers. An unsigned document's header has gained
# attributes since, and a Latin-9 name is now decoded correctly.
CONTENT_KEYS = {
    **dict.fromkeys(["draft", "unread"], ("sr_content_tree_digest", "fhir_digest")),
    **dict.fromkeys(["draft_two_images", "draft_invalid_header"], ("sr_content_tree_digest",)),
    **dict.fromkeys(["signed", "signed_edited", "signed_unread", "signed_png"], ("sr_digest", "fhir_digest")),
    "signed_latin9": ("sr_content_tree_digest",),
}


@pytest.mark.parametrize("case_name", GOLDEN)
def test_documents_match_release(tmp_path, case_name):
    summary = summarize_documents(*build_cases(tmp_path)[case_name])
    keys = (*IDENTIFIER_KEYS, *CONTENT_KEYS.get(case_name, ()))
    assert {key: summary[key] for key in keys} == {key: GOLDEN[case_name][key] for key in keys}
