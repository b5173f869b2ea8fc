"""Keeps translations up to date with their sources, and people's work in them.

Start at `run.py`, which takes one language at a time through these steps:

1. `project.py` and `targets.py` say which files there are. `lock.py` gives the `records.py` of the last run.
2. `planner.py` compares each target with its source, which fills `memory.py`, and then makes `plans.py`.
   It leaves one file to `state.py`, the passages in it to `merging/`, and a lost source to `orphans.py`.
3. `apply.py` translates what a plan lacks, with `steering.py`, and writes the target with its record.
4. `result.py` tells what was done, or with `--check` what would be.
"""
