"""The objects that routes share, as FastAPI dependencies."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, BinaryIO

from fastapi import Depends, File, Request, UploadFile

from wetread.errors import WetreadError
from wetread.imaging.studies.directory_walk import is_system_file
from wetread.service.api.cache import ResponseCache
from wetread.service.auth.authenticator import Authenticator
from wetread.service.auth.oidc import OidcClient
from wetread.service.metrics import ServiceMetrics
from wetread.service.options import Options
from wetread.service.storage.store import Store
from wetread.service.storage.study import StoredStudy
from wetread.service.workers.reading import ReadingWorker


@dataclass(frozen=True)
class AppState:
    """The components of a running service."""

    options: Options
    store: Store
    worker: ReadingWorker
    metrics: ServiceMetrics
    authenticator: Authenticator
    oidc: OidcClient | None
    worklist_cache: ResponseCache

    @property
    def max_upload_bytes(self) -> int:
        """The size limit of an upload."""
        return self.options.max_upload * 2**20


async def get_app_state(request: Request) -> AppState:
    """Return the state of the application that handles `request`."""
    state: AppState = request.app.state.service
    return state


AppStateDependency = Annotated[AppState, Depends(get_app_state)]


def _get_study(study_id: str, state: AppStateDependency) -> StoredStudy:
    return state.store.get_study(study_id)


async def _get_uploaded_files(
    files: Annotated[list[UploadFile], File(description="DICOM or other image files, 1,000 at most.")],
) -> list[tuple[str, BinaryIO]]:
    named_files = [(upload.filename or "image", upload.file) for upload in files]
    user_files = [
        (name, file) for name, file in named_files if not any(map(is_system_file, PurePosixPath(name).parts))
    ]
    if not user_files:
        raise WetreadError("the upload contains no image, only an operating system's own files")
    return user_files


StudyDependency = Annotated[StoredStudy, Depends(_get_study)]
UploadedFiles = Annotated[list[tuple[str, BinaryIO]], Depends(_get_uploaded_files)]
