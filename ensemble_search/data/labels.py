"""The one spelling of a label."""


def normalise_label(label: str) -> str:
    """Strip a label, and sort the parts of a combined one."""
    return "#".join(sorted({part.strip() for part in label.split("#")}))
