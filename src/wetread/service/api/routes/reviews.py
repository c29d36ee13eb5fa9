"""Routes that sign, amend and withdraw reports."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from wetread.formats.clinical.text import sanitize_text
from wetread.observations import State
from wetread.service.api.access import AuditDependency, PrincipalDependency, create_router, set_route_policy
from wetread.service.api.schemas import MAX_TEXT_LENGTH, StudyBody, build_study_body
from wetread.service.api.state import AppStateDependency
from wetread.service.auth.roles import Permission, Principal
from wetread.service.storage.audit import AuditAction
from wetread.service.storage.studies.headers import sanitize_line
from wetread.service.storage.studies.reviews import ReviewSubmission

_Text = Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH), AfterValidator(sanitize_text)]
_Concept = Annotated[str, StringConstraints(pattern=r"^\w[^;\r\n]{0,99}$")]

router = create_router("/api/studies/{study_id}", tags=["Reviews"])


class _SignedRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(description="The study's `version` when it was opened.")
    reviewer: Annotated[str, StringConstraints(max_length=64), AfterValidator(sanitize_line)] | None = Field(
        None, description="Required in a store without accounts, and ignored in one with accounts."
    )

    def get_signer(self, principal: Principal) -> str:
        """Return the account's name, or `reviewer` if the store has no accounts."""
        return principal.name if principal.has_account else self.reviewer or ""


class ReviewRequest(_SignedRequest):
    """A chest study takes `findings` and `impression`; a figure takes `caption` and `concepts`.

    An omitted text keeps the value of the current review, or else of the draft.
    """

    findings: _Text | None = None
    impression: _Text | None = None
    caption: _Text | None = None
    concepts: Annotated[list[_Concept], Field(max_length=200)] | None = None
    codes: dict[str, Literal["present", "uncertain", "absent"]] = Field(
        {}, description="The coded findings that the signer confirms. No other finding is coded."
    )
    agreement: dict[str, bool] = Field(
        {}, description="Whether the signer agrees with each of the model's findings."
    )


class WithdrawalRequest(_SignedRequest):
    """A request to withdraw the current review."""

    reason: _Text = ""


@router.post("/review")
@set_route_policy(Permission.SIGN, AuditAction.SIGN)
def sign_report(
    study_id: str,
    request: ReviewRequest,
    state: AppStateDependency,
    principal: PrincipalDependency,
    audit: AuditDependency,
) -> StudyBody:
    """Sign a report, or amend a signed one. Repeating a request that was saved returns the same review."""
    submission = ReviewSubmission(
        version=request.version,
        reviewer=request.get_signer(principal),
        text=request.model_dump(include={"findings", "impression", "caption", "concepts"}, exclude_none=True),
        codes={name: State(code) for name, code in request.codes.items()},
        agreement=request.agreement,
    )
    if not principal.has_account:
        audit.detail = f"as {submission.reviewer}"
    return build_study_body(state.store.add_review(study_id, submission, audit.delegate_event()))


@router.post("/withdrawal")
@set_route_policy(Permission.SIGN, AuditAction.WITHDRAW)
def withdraw_review(
    study_id: str,
    request: WithdrawalRequest,
    state: AppStateDependency,
    principal: PrincipalDependency,
    audit: AuditDependency,
) -> StudyBody:
    """Withdraw the current review. It stays in the history, and the study returns to the open list."""
    user = request.get_signer(principal) or principal.name
    event = audit.delegate_event()
    return build_study_body(
        state.store.withdraw_review(study_id, request.version, user, request.reason, event)
    )
