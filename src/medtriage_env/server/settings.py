"""How a server is set up. Workers are processes, so settings reach them as variables."""

import os

from pydantic import BaseModel, ConfigDict, Field

PREFIX = "MEDTRIAGE_"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    task: str = "vital-triage"
    """For requests that name none."""
    max_connections: int = Field(default=10_000, ge=1)
    """WebSocket connections in each worker."""
    max_episodes: int = Field(default=200_000, ge=1)
    """Open HTTP episodes in all. They are rows in SQLite, so abandoned ones cost little."""
    idle_seconds: float = Field(default=3600, gt=0)
    store: str | None = None
    """The SQLite file of the HTTP episodes. By default it is temporary."""

    @classmethod
    def from_environment(cls) -> "Settings":
        found = {name: os.environ.get(PREFIX + name.upper()) for name in cls.model_fields}
        return cls.model_validate({name: text for name, text in found.items() if text})

    def to_environment(self) -> dict[str, str]:
        values = self.model_dump(exclude_none=True)
        return {PREFIX + name.upper(): str(value) for name, value in values.items()}
