"""Receive DICOM files by DICOMweb STOW-RS."""

import io
from http import HTTPStatus

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydicom import Dataset, dcmread

from wetread.service.api.access import AuditDependency, create_router, set_route_policy
from wetread.service.api.state import AppStateDependency
from wetread.service.auth.roles import Permission
from wetread.service.dimse.options import DicomOptions
from wetread.service.dimse.statuses import CANNOT_UNDERSTAND, DATASET_MISMATCH
from wetread.service.remote.multipart import DICOM_JSON_TYPE, MediaTypeError, decode_multipart
from wetread.service.storage.audit import AuditAction

_HEADER_KEYWORDS = ["SOPClassUID", "SOPInstanceUID", "StudyInstanceUID"]

router = create_router(prefix="/dicomweb", tags=["DICOMweb"])


@router.post("/studies")
@set_route_policy(Permission.UPLOAD, AuditAction.UPLOAD, large_body=True)
async def store_instances(
    request: Request, state: AppStateDependency, audit: AuditDependency
) -> JSONResponse:
    """Store the DICOM files of a `multipart/related` body, as the DICOM receiver would."""
    return await _store_request(request, state, audit, None)


@router.post("/studies/{study_uid}")
@set_route_policy(Permission.UPLOAD, AuditAction.UPLOAD, large_body=True)
async def store_study_instances(
    study_uid: str, request: Request, state: AppStateDependency, audit: AuditDependency
) -> JSONResponse:
    """Store DICOM files of one study. A file of another study fails."""
    return await _store_request(request, state, audit, study_uid)


async def _store_request(
    request: Request, state: AppStateDependency, audit: AuditDependency, study_uid: str | None
) -> JSONResponse:
    content_type, body = request.headers.get("Content-Type", ""), await request.body()
    files, response = await run_in_threadpool(_parse_request, content_type, body, study_uid)
    if not files:
        status = HTTPStatus.CONFLICT
    else:
        named_files = [("image from STOW-RS", file) for file in files]
        settle = (state.options.dicom or DicomOptions).settle
        result = await run_in_threadpool(state.store.add_files, named_files, settle=settle, deliver=True)
        audit.study_ids += result.study_ids
        status = HTTPStatus.ACCEPTED if "FailedSOPSequence" in response else HTTPStatus.OK
    return JSONResponse(response.to_json_dict(), status, media_type=DICOM_JSON_TYPE)


def _parse_request(content_type: str, body: bytes, study_uid: str | None) -> tuple[list[bytes], Dataset]:
    """Return the files to store, and the response that applies once they are stored."""
    try:
        parts = decode_multipart(content_type, body)
    except MediaTypeError as error:
        raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, str(error)) from None
    except ValueError as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from None
    if not parts:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "the multipart body has no part")
    files, stored_items, failed_items = [], [], []
    for part in parts:
        item = _create_response_item(part, study_uid)
        if "FailureReason" in item:
            failed_items.append(item)
        else:
            stored_items.append(item)
            files.append(part)
    response = Dataset()
    response.RetrieveURL = None  # The service offers no WADO-RS.
    if stored_items:
        response.ReferencedSOPSequence = stored_items
    if failed_items:
        response.FailedSOPSequence = failed_items
    return files, response


def _create_response_item(file: bytes, study_uid: str | None) -> Dataset:
    item = Dataset()
    try:
        header = dcmread(io.BytesIO(file), stop_before_pixels=True, specific_tags=_HEADER_KEYWORDS)
        item.ReferencedSOPClassUID = header.SOPClassUID
        item.ReferencedSOPInstanceUID = header.SOPInstanceUID
        if study_uid not in (None, header.get("StudyInstanceUID")):
            item.FailureReason = DATASET_MISMATCH
    except Exception:  # pydicom raises exceptions of many types on damaged bytes.
        item.FailureReason = CANNOT_UNDERSTAND
    return item
