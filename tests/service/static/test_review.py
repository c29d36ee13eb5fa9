"""Signing, amending and withdrawing reviews, in Chromium."""

from datetime import datetime, timedelta

from playwright.sync_api import expect
from support.serving.pages import add_located_study, add_patient, click_button, open_study
from support.serving.service import REVIEW_TEXT, sign_study


def test_keyboard_review_keeps_edits_and_signs_one_study(page, service):
    first_id, second_id = add_patient(service, "1.1", "Ames", Edema=0.9), add_patient(service, "1.2", "Bell")
    open_study(page, service, first_id, "Dr Ada")
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Jk edema.")
    page.keyboard.press("Escape")
    for key, name, text in (("j", "Bell", "Draft."), ("k", "Ames", "Jk edema.")):
        page.keyboard.press(key)
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("[name=findings]")).to_have_value(text)
        expect(page.locator("#rows a").first).to_contain_text("Unsaved text")

    page.get_by_text("More", exact=True).click()
    click_button(page, "Save as FHIR")
    expect(page.get_by_role("dialog")).to_contain_text("Your edits are not saved")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.press("Control+Enter")
    assert page.locator("#accept").is_enabled() and page.get_by_role("dialog").count() == 0
    page.keyboard.press("Escape")

    page.clock.install()
    page.clock.pause_at(datetime.now() + timedelta(minutes=5))
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Confirm the coded findings for Ames")
    for _ in range(2):  # the second key press must not sign the next study
        page.keyboard.press("Control+Enter")
        expect(page.locator("#name")).to_have_text("Bell")
    expect(page.locator("#accept")).to_be_disabled()
    page.clock.resume()
    review = service.store.get_study(first_id).review
    assert (review.reviewer, review.text["findings"], review.codes["Edema"]) == (
        "Dr Ada",
        "Jk edema.",
        "present",
    )
    assert service.store.get_study(second_id).review is None

    click_button(page, "Accept")  # an unedited draft needs no second confirmation
    expect(page.get_by_text("All reviewed")).to_be_visible()
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        click_button(page, "Reviewed studies: table")
    assert "Jk edema." in download.value.path().read_text()


def test_review_signs_only_confirmed_codes_and_can_be_withdrawn(page, service):
    study_id = add_located_study(service, "1.1", PatientName="Ames")
    open_study(page, service, study_id)
    summary = page.locator("#code-summary")
    expect(summary).to_contain_text("present: Pneumothorax. uncertain: Lung Lesion, Mass.")
    assert "Edema" not in summary.text_content()  # indeterminate findings are not coded
    assert "Lung Opacity" not in summary.text_content()  # absent would contradict its subtype

    click_button(page, "Agree with the model on Lung Lesion")
    page.locator("#finding-rows summary").click()
    page.get_by_label("Code for Consolidation").select_option("present")
    page.locator("[name=findings]").fill("No pneumothorax. Possible lung nodule. Left consolidation.")
    page.locator("[name=impression]").fill("Small left pleural effusion.")
    click_button(page, "Accept")
    dialog = page.get_by_role("dialog")
    for name, expected in (("Pneumothorax", "absent"), ("Pleural Effusion", "present"), ("Mass", "")):
        expect(dialog.get_by_label(f"Code for {name}")).to_have_value(expected)
    dialog.get_by_label("Code for Fracture").select_option("")
    click_button(page, "Confirm and sign")
    expect(page.get_by_text("All reviewed")).to_be_visible()
    review = service.store.get_study(study_id).review
    positive_codes = {name: state for name, state in review.codes.items() if state != "absent"}
    assert positive_codes.items() >= {"Consolidation": "present", "Pleural Effusion": "present"}.items()
    assert review.codes["Pneumothorax"] == "absent"
    assert review.codes.keys().isdisjoint({"Mass", "Fracture", "Edema", "Scoliosis"})
    assert (review.agreement["Lung Lesion"], review.agreement["Pneumothorax"]) == (True, False)

    page.goto(f"{service.url}/#{study_id}")
    expect(page.locator("#review-status")).to_contain_text("Accepted by Bo")
    page.get_by_text("More", exact=True).click()
    click_button(page, "Withdraw the review")
    page.get_by_label("Reason").fill("Wrong side")
    click_button(page, "Withdraw")
    expect(page.locator("#history")).to_contain_text("withdrawn by Bo · Wrong side")
    assert service.store.get_study(study_id).review is None
    click_button(page, "Disagree with the model on Pneumothorax")
    expect(page.get_by_label("Code for Pneumothorax")).to_have_value("absent")


def test_conflict_stays_visible_beside_long_report(page, service):
    study_id = add_located_study(service, "1.1", PatientName="W" * 60)
    open_study(page, service, study_id)
    for width, height in ((768, 1024), (1024, 768), (1366, 650)):
        page.set_viewport_size({"width": width, "height": height})
        for selector in (
            ".radiograph >> nth=0",
            ".finding >> nth=2",
            "#code-summary",
            "#accept",
            "#next",
            "#reset",
        ):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("() => document.documentElement.scrollWidth") == width
    long_text = "A line of a long report.\n" * 60
    page.locator("[name=findings]").fill(long_text)

    def sign_as_other_user(route):
        sign_study(service.store, study_id, "Ada")
        route.continue_()

    page.route("**/review", sign_as_other_user, times=1)
    click_button(page, "Accept")
    click_button(page, "Confirm and sign")
    conflict = page.locator("#conflict")
    expect(conflict).to_contain_text("Ada accepted this text")
    expect(conflict).to_contain_text(REVIEW_TEXT["findings"])
    expect(conflict).to_be_in_viewport(ratio=1)
    expect(page.locator("#badge")).to_have_text("unsaved")
    expect(page.locator("#accept")).to_be_disabled()
    click_button(page, "Keep my text")
    click_button(page, "Amend")
    click_button(page, "Confirm and sign")
    expect(page.locator("#review-status")).to_contain_text("Accepted by Bo")
    texts = [review.text["findings"].strip() for review in service.store.get_study(study_id).reviews]
    assert texts == [REVIEW_TEXT["findings"], long_text.strip()]


def test_accept_survives_lost_responses_and_opens_most_urgent_study(page, service):
    urgent_id = add_patient(service, "1.1", "Urgent", Pneumothorax=0.9)
    routine_id = add_patient(service, "1.2", "Routine")
    add_patient(service, "1.3", "Routine^Other")

    def drop_response(route):
        route.fetch()
        route.abort()

    open_study(page, service, routine_id)
    page.get_by_label("Priority").select_option("routine")
    expect(page.locator("#rows a")).to_have_count(2)
    page.route("**/review", drop_response, times=1)
    click_button(page, "Accept")
    expect(page.locator("#name")).to_have_text("Urgent")

    page.route("**/review", drop_response)  # now every response is lost
    click_button(page, "Accept")
    expect(page.locator("#toasts")).to_contain_text("saved after all")
    expect(page.locator("#badge")).to_have_text("reviewed")
    assert page.locator("#conflict").is_hidden() and "Not saved" not in page.locator("body").inner_text()
    assert [len(service.store.get_study(study_id).reviews) for study_id in (routine_id, urgent_id)] == [1, 1]
