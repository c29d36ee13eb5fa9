"""The worklist's order, filters and counts."""

import pytest
from support.serving.service import add_drafted_study, create_image, list_study_ids, sign_study

from wetread.observations import State
from wetread.service.storage.studies import worklist
from wetread.service.storage.studies.triage import compute_flags
from wetread.service.storage.studies.worklist import WorklistFilters


def test_worklist_orders_pages_and_counts(store):
    routine = add_drafted_study(store, create_image("1.1"))
    soon = add_drafted_study(store, create_image("1.2"), Cardiomegaly=0.9)
    mild = add_drafted_study(store, create_image("1.3"), Edema=0.6)
    failed = add_drafted_study(store, create_image("1.4"), status="error")
    severe = add_drafted_study(store, create_image("1.5"), Pneumothorax=0.9)
    knee = add_drafted_study(store, create_image("1.6", BodyPartExamined="KNEE"), status="refused")
    old = add_drafted_study(store, create_image("1.7", StudyDate="20190203"), archived=True, Pneumothorax=0.9)
    (waiting,) = store.add_files([("a", create_image("1.8"))], settle=1000).study_ids
    assert list_study_ids(store) == [severe, mild, failed, soon, waiting, routine, knee, old]
    assert list_study_ids(store, limit=2, offset=3) == [soon, waiting]
    assert (list_study_ids(store, level="routine"), list_study_ids(store, since="2999-01-01")) == (
        [routine],
        [],
    )
    assert str(store.get_study(old).received.date()) == "2019-02-03"
    pages = ({"limit": 2}, {"offset": 5}, {"offset": 9}, {"limit": 1, "level": "urgent"}, {"q": "%"})
    assert [store.worklist.search_studies(WorklistFilters(**page))[1] for page in pages] == [8, 8, 8, 3, 0]
    assert store.worklist.find_next_study([severe, mild, failed, soon]).id == routine
    sign_study(store, severe)
    views = ("open", "flagged", "reviewed", "set_aside", "archived")
    expected = [[mild, failed, soon, waiting, routine], [failed], [severe], [knee], [old]]
    assert [list_study_ids(store, show=view) for view in views] == expected
    expected_counts = dict(zip(views, map(len, expected), strict=True))
    assert store.worklist.count_studies() == expected_counts | {
        "all": 8,
        "urgent": 1,
        "waiting": 1,
        "undelivered": 0,
    }


@pytest.mark.parametrize(
    "options", [{"status": "refused"}, {"status": "error"}, {"default_state": State.NOT_ASSESSED}]
)
def test_worklist_flags_unassessed_study_without_level(store, options):
    add_drafted_study(store, create_image(), **options)
    assert (list_study_ids(store, show="flagged"), store.get_study("1.2.3").level) == (["1.2.3"], None)


def test_worklist_flags_study_with_warning(store):
    add_drafted_study(store, create_image(), warnings=("b.dcm: not read",))
    assert list_study_ids(store, show="flagged") == ["1.2.3"]
    assert compute_flags(store.get_study("1.2.3")) == ["b.dcm: not read"]


def test_worklist_keeps_chest_that_shares_study_with_knee(store):
    store.add_files([("a", create_image(BodyPartExamined="KNEE"))], settle=100)
    assert list_study_ids(store, show="open") == []
    add_drafted_study(store, create_image(number=2, BodyPartExamined="CHEST"), status="refused")
    assert list_study_ids(store, show="flagged") == ["1.2.3"]


def test_worklist_filter_and_search_follow_review(store):
    add_drafted_study(store, create_image(), Edema=0.9)
    assert list_study_ids(store, finding="Edema") == list_study_ids(store, q="edema") == ["1.2.3"]
    text = {"findings": "There is a large right pneumothorax. Cardiomegaly.", "impression": ""}
    sign_study(store, text=text, codes={"Scoliosis": State.PRESENT, "Cardiomegaly": State.ABSENT})
    for name, expected in {
        "Edema": [],
        "Cardiomegaly": [],
        "Pneumothorax": ["1.2.3"],
        "Scoliosis": ["1.2.3"],
    }.items():
        assert list_study_ids(store, finding=name) == list_study_ids(store, q=name) == expected


def test_worklist_search_matches_only_whole_uid(store):
    add_drafted_study(store, create_image("1.2.840.4711", PatientName="Núñez^José"))
    add_drafted_study(store, create_image("1.2.840.9", PatientID="4711"))
    assert list_study_ids(store, q="4711") == ["1.2.840.9"]
    assert (
        list_study_ids(store, q="1.2.840.4711") == list_study_ids(store, q="jose NUNEZ") == ["1.2.840.4711"]
    )
    assert list_study_ids(store, q="' OR 1=1 --") == list_study_ids(store, q="*") == []


def test_worklist_filters_and_orders_by_study_date(store):
    for study_uid, study_date in {"1.1": "20240316", "1.2": "20240314", "1.3": "20240315", "1.4": ""}.items():
        add_drafted_study(store, create_image(study_uid, StudyDate=study_date, StudyTime="235959.5"))
    assert list_study_ids(store, order="date") == ["1.1", "1.3", "1.2", "1.4"]
    assert list_study_ids(store, date_to="2024-03-15") == ["1.2", "1.3"]
    assert list_study_ids(store, date_from="2024-03-15", date_to="2024-03-15") == ["1.3"]


def test_prior_studies_belong_to_same_patient(store):
    patient = {
        "PatientID": "P1",
        "PatientName": "Example^Alma",
        "PatientSex": "F",
        "PatientBirthDate": "19610412",
    }
    variants = {
        "1.1": {"IssuerOfPatientID": "NORTH"},
        "1.2": {"StudyDate": "20200101"},
        "1.3": {"StudyDate": "20220101"},
        "1.4": {"IssuerOfPatientID": "SOUTH"},
        "1.5": {"PatientName": "Fictive^Boris", "PatientSex": "M", "PatientBirthDate": "19480923"},
        "1.6": {"PatientID": "UNKNOWN"},
        "1.7": {"PatientID": "UNKNOWN"},
    }
    for study_uid, tags in variants.items():
        add_drafted_study(store, create_image(study_uid, **patient | tags))
    assert [study.id for study in store.worklist.list_prior_studies(store.get_study("1.1"))] == ["1.3", "1.2"]
    assert store.worklist.list_prior_studies(store.get_study("1.6")) == []


@pytest.mark.parametrize(
    ("filters", "expected_plan"),
    [
        ({"show": "open", "finding": "Edema"}, "SEARCH studies USING COVERING INDEX worklist"),
        ({"order": "date"}, "SCAN studies USING COVERING INDEX studies_by_date"),
        ({"q": "ada"}, "SEARCH studies USING INTEGER PRIMARY KEY"),
        ({"date_from": "2024-03-15"}, "SEARCH studies USING INTEGER PRIMARY KEY"),
    ],
)
def test_worklist_query_uses_index(store, filters, expected_plan):
    statements = []
    with store.database.read() as db:
        db.set_trace_callback(statements.append)
    list_study_ids(store, **filters)
    (query,) = [statement for statement in statements if "OFFSET" in statement]
    assert db.execute(f"EXPLAIN QUERY PLAN {query}").fetchone()["detail"].startswith(expected_plan)


def test_worklist_scan_finds_same_studies_as_word_index(store, monkeypatch):
    for index, name in enumerate(["Ng^Jo", "Lung^Jo", "Nguyen^Ann", "王^小明"]):
        add_drafted_study(store, create_image(f"1.{index}", PatientName=name))
    expected = {"ng": ["1.0", "1.2"], "jo ng": ["1.0"], "明": ["1.3"], "x": []}
    assert {query: list_study_ids(store, q=query) for query in expected} == expected
    monkeypatch.setattr(worklist, "_MAX_CANDIDATES", 0)
    assert {query: list_study_ids(store, q=query) for query in expected} == expected
