"""`medtriage sample`."""

import sys
from pathlib import Path
from typing import Annotated

from medtriage_env.cli.options import Episodes, NoImages, Ray, Seed, SplitName, Tasks, option
from medtriage_env.cli.terminal import plain_errors, say

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".xls", ".arrow", ".gz", ".bz2", ".xz", ".zst", ".zip")


def sample(
    task: Tasks = None,
    episodes: Episodes = None,
    out: Annotated[
        Path | None, option("A .jsonl or .parquet file.", default="standard output", metavar="FILE")
    ] = None,
    split: SplitName = "train",
    seed: Seed = 0,
    no_images: NoImages = False,
    ray: Ray = None,
) -> None:
    """Write prompts and their right answers, for training."""
    from medtriage_env.core.errors import BadRequest
    from medtriage_env.evaluation import sample as rows
    from medtriage_env.evaluation.folder import replacing
    from medtriage_env.evaluation.plan import make_plan

    with plain_errors():
        plan = make_plan(
            task or (), episodes=episodes, split=split, seed=seed, images=not no_images
        )
        if out is None or str(out) == "-":
            rows.write_lines(rows.sample(plan, ray), sys.stdout.buffer)
            return
        if out.suffix.lower() in _OTHER_FORMATS:
            raise BadRequest(
                f"Rows cannot be written as {out.suffix}. Name a .jsonl or .parquet file."
            )
        write = rows.write_parquet if out.suffix.lower() == ".parquet" else rows.write_lines
        with replacing(out.expanduser()) as file:
            write(rows.sample(plan, ray), file)
    say(f"Wrote {plan.settings.episodes * len(plan.settings.tasks):,} rows to {out}.")
