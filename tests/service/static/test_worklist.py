"""The worklist, uploads and the viewer, in Chromium."""

import base64
import http.server
import io
import shutil
import threading

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect
from support.dicom_factory import create_dicom_bytes, encode_png
from support.serving.pages import add_located_study, add_patient, click_button, drag_mouse
from support.serving.service import sign_study

from wetread.service.storage.deliveries import DeliveryRule, Subscription
from wetread.service.storage.study import DeliveryState

CURRENT_IMAGE = "#current-viewport .radiograph"


def capture_center_pixel(page):
    screenshot = page.locator("#current-viewport").screenshot()
    pixels = np.asarray(PIL.Image.open(io.BytesIO(screenshot)).convert("RGB"), int)
    return pixels[len(pixels) // 2, pixels.shape[1] // 2].tolist()


def test_worklist_follows_new_studies_and_filters(page, service):
    page.goto(service.url)
    expect(page.get_by_text("No studies yet")).to_be_visible()
    add_patient(service, "1.1", "Østergaard^José", {"StudyDate": "20240105", "PatientAge": "045Y"})
    add_patient(service, "1.2", "Bell^Ann", status="refused")
    add_patient(service, "1.3", "Cho^Min", {"StudyDate": "20240301"}, Pneumothorax=0.6, Cardiomegaly=0.9)
    add_patient(service, "1.4", "Dahl", {"BodyPartExamined": "KNEE"}, status="refused")
    names = page.locator("#rows .patient b")
    expect(names).to_have_text(["Cho, Min", "Bell, Ann", "Østergaard, José"])
    expect(page.locator("#rows .badge")).to_have_text(["urgent", "flagged", "routine"])
    expect(page.locator("#rows .chip")).to_have_text(["Pneumothorax", "Cardiomegaly"])
    expect(page.locator("#rows .patient small").last).to_contain_text("45 y")
    page.keyboard.type("/ostergaard")
    expect(names).to_have_text(["Østergaard, José"])
    page.get_by_label("Search").clear()
    page.get_by_label("Study date from").fill("2024-02-01")
    expect(names).to_have_text(["Cho, Min"])
    page.get_by_label("Study date from").clear()
    page.get_by_role("radio", name="Set aside").check()
    expect(names).to_have_text(["Dahl"])
    page.get_by_label("Finding", exact=True).select_option("Pneumothorax")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_upload_accepts_dropped_directory_and_figures(page, service, example_path, chest_pixels, tmp_path):
    (tmp_path / "inner").mkdir()
    shutil.copy(example_path, tmp_path / "inner" / "IM1")
    (tmp_path / ".DS_Store").write_bytes(b"metadata")
    (tmp_path / "README").write_text("Exported by a viewer.")
    (tmp_path / "broken.png").write_bytes(b"broken")
    page.goto(service.url)
    expect(page.get_by_text("No studies yet")).to_be_visible()
    session = page.context.new_cdp_session(page)
    for event_type in ("dragEnter", "dragOver", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 300, "y": 300, "data": data})
    expect(page.locator("#toasts")).to_contain_text("2 studies received")
    expect(page.locator("#rows a.flagged")).to_contain_text("broken.png")

    page.get_by_text("Add studies").click()
    with page.expect_file_chooser() as chooser:
        click_button(page, "Figure files")
    chooser.value.set_files(
        {"name": "figure.png", "mimeType": "image/png", "buffer": encode_png(chest_pixels)}
    )
    page.locator("#rows a.figure").click()
    expect(page.locator("#finding-rows .concept").first).to_be_visible()
    caption = service.store.get_study(page.url.partition("#")[2]).record["caption"]
    expect(page.locator("[name=caption]")).to_have_value(caption)
    page.get_by_text("More", exact=True).click()
    click_button(page, "Delete this study")
    click_button(page, "Delete")
    expect(page.locator("#rows a")).to_have_count(2)


def test_viewer_windows_draws_annotations_measures_and_links_prior(page, service):
    patient = {
        "PatientName": "Ames",
        "PatientID": "P1",
        "ImagerPixelSpacing": [2, 4],
        "WindowCenter": 128,
        "WindowWidth": 256,
    }
    pixels = np.full((64, 64), 64, np.uint8)
    prior_id = add_located_study(service, "1.1", pixels, StudyDate="20230102", **patient)
    sign_study(service.store, prior_id)
    context_tags = {"ReasonForStudy": "Chest pain", "CurrentPatientLocation": "Ward 7"}
    study_id = add_located_study(service, "1.2", pixels, StudyDate="20240102", **patient, **context_tags)
    page.goto(f"{service.url}/#{study_id}")
    image, labels = page.locator(CURRENT_IMAGE), page.locator("#current-viewport .annotations text")
    expect(labels).to_have_text(["CTR 0.52", "Pneumothorax, small left upper zone", "Possible Mass, right"])
    expect(page.locator("#clinical-context")).to_have_text("Indication: Chest pain · Location: Ward 7")
    box = image.bounding_box()
    outline = page.locator("#current-viewport polygon").first.bounding_box()
    assert (outline["x"] + outline["width"] / 2 - box["x"]) / box["width"] == pytest.approx(5.5 / 8, abs=0.02)

    page.keyboard.press("o")
    expect(labels).to_have_count(0)
    gray = 64
    assert capture_center_pixel(page) == [gray] * 3
    page.keyboard.press("i")
    assert capture_center_pixel(page) == [255 - gray] * 3
    page.keyboard.type("rw")
    drag_mouse(page, (600, 400), (-200, -90))
    expect(page.locator("#readout")).to_have_text("Zoom 100% · W 50% · L 35%")
    assert capture_center_pixel(page)[0] == pytest.approx(255 * ((gray / 255 - 0.35) / 0.5 + 0.5), abs=3)

    page.keyboard.type("rm+")
    box = image.bounding_box()
    drag_mouse(page, (500, 250), (box["width"] * 6 / 64, box["height"] * 16 / 64))  # 24 mm by 32 mm
    assert float(labels.text_content().removesuffix(" mm")) == pytest.approx(40, abs=0.5)

    page.keyboard.type("rmo")
    page.locator("button.finding-name", has_text="Lung Lesion").click()
    heatmap = page.locator("#current-viewport .heatmap")
    expect(heatmap).to_be_visible()
    expect(labels).to_have_text(["Possible Lung Lesion"])
    assert heatmap.bounding_box() == image.bounding_box()

    page.get_by_text("Compare (1)").click()
    page.get_by_role("button", name="2023-01-02").click()
    prior_image = page.locator("#prior-viewport .radiograph")
    expect(prior_image).to_be_visible()
    expect(page.locator(".prior-caption")).to_contain_text("Comparison 2023-01-02 · Effusion.")
    before = [element.bounding_box() for element in (image, prior_image)]
    drag_mouse(page, (700, 400), (0, 30))
    for element, old_box in zip((image, prior_image), before, strict=True):
        assert element.bounding_box()["y"] == pytest.approx(old_box["y"] + 30)
    page.keyboard.press("+")
    for element, old_box in zip((image, prior_image), before, strict=True):
        assert element.bounding_box()["width"] == pytest.approx(1.25 * old_box["width"], abs=0.1)
    page.evaluate("id => { location.hash = id }", add_patient(service, "1.3", "Bell"))
    expect(page.locator("#name")).to_have_text("Bell")
    expect(prior_image).to_be_hidden()


def test_page_escapes_markup_and_shows_failed_delivery(page, service):
    markup = "<xmp>&amp;</xmp><script>alert(1)</script>"
    deliveries = service.store.deliveries
    deliveries.set_subscriptions([Subscription("RIS", DeliveryRule.SIGNED, includes_uploads=True)])
    study_id = add_patient(service, "1.1", markup)
    sign_study(service.store, study_id, markup, {"findings": markup, "impression": markup})
    (task,) = deliveries.get_due_tasks("RIS")
    deliveries.record_attempt(task, DeliveryState.REFUSED, markup, retry_delay=3600)
    page.goto(f"{service.url}/#{study_id}")
    page.get_by_role("radio", name="Undelivered").check()
    for selector in ("#name", "#rows", "#review-status", "#alerts"):
        expect(page.locator(selector)).to_contain_text(markup)
    expect(page.locator("#rows")).to_contain_text("Refused by RIS")
    click_button(page, "Send again")
    expect(page.locator("#alerts")).to_contain_text("Waiting to be sent to RIS")
    page.get_by_text("More", exact=True).click()
    with page.context.expect_page() as opened:
        click_button(page, "Printable report")
    expect(opened.value.locator("body")).to_contain_text(markup)
    assert page.locator("xmp").count() == opened.value.locator("xmp").count() == 0
    deliveries.set_subscriptions([])


def test_other_origin_gets_no_access_and_api_docs_load(page, service):
    class NotFoundHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    study_id = add_patient(service, "1.1", "Ames")
    script = """async ([url, id, file]) => {
        const body = new FormData();
        body.append("files", new Blob([Uint8Array.from(atob(file), (char) => char.charCodeAt())]));
        const image = Object.assign(new Image(), { src: `${url}/${id}/images/0` });
        const requests = [fetch(url), fetch(`${url}/${id}`, { method: "DELETE" }), image.decode(),
                          fetch(url, { method: "POST", mode: "no-cors", body })];
        return (await Promise.allSettled(requests)).map(({ status }) => status);
    }"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), NotFoundHandler) as other_server:
        threading.Thread(target=other_server.serve_forever, args=(0.02,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{other_server.server_port}")
        arguments = [
            f"{service.url}/api/studies",
            study_id,
            base64.b64encode(create_dicom_bytes("1.9")).decode(),
        ]
        assert page.evaluate(script, arguments) == ["rejected"] * 4
        other_server.shutdown()
    page.goto(service.url)
    expect(page.locator("#rows .patient b")).to_have_text(["Ames"])
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/api/label").first).to_be_visible()
