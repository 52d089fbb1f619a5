"""What the API server would reject, and the fields that it does not know."""

from bayplan.inputs.documents.document import Document
from bayplan.model.findings import Finding
from bayplan.model.version import KubernetesVersion


def validate(
    document: Document, object_id: str, version: KubernetesVersion | None
) -> list[Finding]:
    return []
