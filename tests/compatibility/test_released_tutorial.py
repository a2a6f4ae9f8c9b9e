"""The commands of the tutorial of release 0.2.0 still run, as written."""

import shlex
import shutil
from pathlib import Path

from tests.support.docs import shorten_evaluation
from tests.support.paths import PROJECT_ROOT

RELEASED_COMMANDS = """
ingest study.csv --dry-run
ingest study.csv
info
train
evaluate --folds 5 --control age
correlate --trait N --control age --plot words.svg
topics
measure worry --items worry-items.csv
explain sample-007 --trait N
explain --trait N
similar "I worry a lot" --level sentence
draw sample-007 -o graph.svg
compare --by condition --control age
export predictions -o scores.csv
export metrics -o table.docx
report -o report.html
delete --author sample-042 --yes
"""


def test_released_tutorial_writes_its_outputs(hp, ingested):
    shutil.copy(PROJECT_ROOT / "hyperpersona_dgl/data/sample.csv", "study.csv")
    shutil.copy(PROJECT_ROOT / "examples/worry.csv", "worry-items.csv")
    for command in RELEASED_COMMANDS.strip().splitlines():
        hp(*shorten_evaluation(shlex.split(command)))
    for name in ("graph.svg", "words.svg", "scores.csv", "table.docx", "report.html"):
        assert Path(name).stat().st_size > 1_000, name
