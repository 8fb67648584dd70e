"""The emergency world: the catalog, patients, their course, and triage and drug rules."""
