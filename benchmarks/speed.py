"""The speed tables of docs/performance.md, in one run: python benchmarks/speed.py"""

import episodes
import interfaces
import scans
import served
from rich.console import Console

import medtriage_env as mt

if __name__ == "__main__":
    console = Console(width=110)
    console.print("In process, by CPU time", episodes.table(mt.list_tasks()))
    console.print(f"The renderer: {scans.scans_per_second(500):.0f} encoded scans a second")
    console.print("Served, at 64 connections", served.table(served.rows()))
    console.print("Episodes a second through each interface", interfaces.table(mt.list_tasks()))
