"""Someone who follows one sentence through the code must not have far to go."""

import subprocess
import sys

from support import sentence_files

FOR_OTHER_WORK = {
    "decoding/search.py",
    "decoding/scheduling/stepping.py",
    "decoding/native/lexicon.py",
    "decoding/native/packing.py",
    "decoding/native/screen.py",
    "model_store/download.py",
    "model_store/registry.py",
    "model_store/sources.py",
    "progress.py",
}


def test_a_cached_model_s_ordinary_search_runs_nothing_that_it_does_not_need(firefox_defaults):
    command = [sys.executable, "-P", sentence_files.__file__]
    for _ in range(2):  # The first use packs the weights.
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert "pipeline/pipeline.py" in lines  # So the list was read rightly.
    assert not FOR_OTHER_WORK & set(lines)
    front = ("cli/", "workflows/", "documents/", "files/", "translator.py")
    assert [line for line in lines if line.startswith(front)] == [
        "cli/actions.py",
        "cli/commands.py",
        "cli/main.py",
        "cli/messages.py",
        "cli/options.py",
        "cli/parser.py",
        "cli/stopping.py",
        "cli/translate.py",
        "files/atomic.py",
        "workflows/translate_lines.py",
    ]
