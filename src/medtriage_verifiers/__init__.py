"""verifiers finds a taskset only in a top-level module, by its `__all__`."""

from medtriage_env.integrations.verifiers import MedTriageTaskset, MedTriageVerifiersEnv

__all__ = ["MedTriageTaskset", "MedTriageVerifiersEnv"]
