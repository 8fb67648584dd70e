"""The emergency physician's tasks: triage, diagnosis and prescribing."""
