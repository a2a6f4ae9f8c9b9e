"""The commands of `hp`. A function's docstring is its `--help` text, and its options are a `Study` method's."""

# ruff: noqa: D301 (Click needs a real backspace character before a paragraph that it must not rewrap)

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from hyperpersona_dgl.cli.group import CommandGroup
from hyperpersona_dgl.cli.measure_cards import print_measure_cards
from hyperpersona_dgl.cli.output import print_frame, print_frames, print_rows
from hyperpersona_dgl.cli.validation_view import print_validation
from hyperpersona_dgl.cli.views import (
    print_comparison,
    print_correlations,
    print_explanation,
    print_measure_summary,
    print_metrics,
)
from hyperpersona_dgl.core.version import __version__

if TYPE_CHECKING:
    from hyperpersona_dgl.study import Study

Arguments = dict[str, Any]


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="hp")
def hp() -> None:
    """Compute psychological scores from text, for research.

    \b
      hp ingest essays.csv
      hp train --trait N
      hp predict "Some text of my own"
      hp sql "select doc_id, score from predictions where trait = 'N' limit 5"
    """


@hp.add_study_command("ingest")
def ingest(study: Study, arguments: Arguments, output_format: str) -> None:
    """Add texts and labels to the store.

    Ingest a file again whenever it grows or is corrected: only new texts are encoded, and stored texts get its
    labels, authors and columns. An interrupted ingest resumes. The first ingest fixes the store's encoder settings.

    \b
      hp ingest essays.csv
      hp ingest transcripts/ --labels scores.csv --scale 1-7
      hp ingest survey.xlsx --text-column Q3 --text-column Q4 --label N=bfi_n
    """
    sources = arguments.pop("sources", ())
    print_frame(study.ingest(*sources, **arguments), output_format)


@hp.add_study_command("train")
def train(study: Study, arguments: Arguments, output_format: str) -> None:
    """Train a model and print its held-out metrics.

    The stored score of each labeled document comes from a model that was not trained on its author. Intervals are
    95% confidence intervals.

    \b
      hp train --trait all
      hp train --trait N --recipe paper --levels doc,sent
    """
    print_metrics(study.train(**arguments), output_format)


@hp.add_study_command("predict_parts")
def predict(study: Study, arguments: Arguments, output_format: str) -> None:
    """Score a text, standard input, a file or the store.

    If no model has been trained, the shipped model is used. A score is the probability of "high" for a yes/no
    label, and is on the label's scale for a numeric one.

    \b
      hp predict "Some text of my own"
      hp predict --file new.csv --format csv
      hp predict --stored --by-author
    """
    has_input = "text" in arguments or "file" in arguments or arguments["stored"]
    if not has_input and not sys.stdin.isatty():
        arguments["text"] = ["-"]
    arguments["text"] = _resolve_texts(arguments, "To score its contents, put --file before it.")
    print_frames(study.predict_parts(**arguments), output_format)


@hp.add_study_command("rows")
def sql(study: Study, arguments: Arguments, output_format: str) -> None:
    """Run a read-only SQL query.

    The views are documents, sentences, words, labels, runs, predictions, author_predictions and metrics.
    The table format truncates vectors and long texts; csv and json print them in full.

    \b
      hp sql "select doc_id, score from predictions where trait = 'N' order by score desc limit 5"
    """
    with study.rows(**arguments) as (columns, rows):
        print_rows(columns, rows, output_format, max_cell_length=80)


@hp.add_study_command("evaluate")
def evaluate(study: Study, arguments: Arguments, output_format: str) -> None:
    """Cross-validate the model against baselines.

    All hyperparameters are selected within the training folds. An interrupted evaluation resumes after its last
    completed fold.

    \b
      hp evaluate
      hp evaluate --folds-file folds.csv --model linear --model bagged-svm
    """
    print_metrics(study.evaluate(**arguments), output_format)


@hp.add_study_command("sample")
def sample(study: Study, arguments: Arguments) -> None:
    """Write uncoded texts as a sheet to code.

    They are drawn at random, and the store records the draw, so that `hp validate` can estimate each code's
    prevalence. Texts chosen by --uncertain are trained on, but never count toward agreement or prevalence.

    \b
      hp sample -n 100 -o to-code.xlsx
      hp ingest --labels to-code.xlsx --multi-label codes
      hp sample -n 50 --uncertain -o round-2.xlsx
    """
    study.sample(**arguments)


@hp.add_study_command("validate")
def validate(study: Study, arguments: Arguments, output_format: str) -> None:
    """Estimate reliability, validity, fairness and sample size.

    It uses only held-out scores, or a measure's. Intervals are 95% confidence intervals that resample authors.

    \b
      hp validate --by gender --learning-curve --plot validation.pdf
      hp validate --measure anxiety --trait gad --reliability gad=0.92
      hp validate --trait phq -o table.docx
    """
    print_validation(study.validate(**arguments), output_format)


@hp.add_study_command("explain")
def explain(study: Study, arguments: Arguments, output_format: str) -> None:
    """Attribute a score to sentences and words.

    Contributions are integrated gradients, and positive ones raise the score. Without a document, it lists the
    words and sentences with the largest contributions in the corpus. This describes the model; `hp correlate`
    describes the participants.

    \b
      hp explain sample-007 --trait N
      hp explain --text "I worry a lot." --trait N
      hp explain --trait N
      hp explain sample-007 --measure anxiety
    """
    print_explanation(study.explain(**arguments), output_format)


@hp.add_study_command("similar")
def similar(study: Study, arguments: Arguments, output_format: str) -> None:
    """Find the most similar documents, sentences or words.

    \b
      hp similar "I worry a lot" --level sentence
      hp similar --doc sample-007 -k 5
    """
    print_frame(study.similar(**arguments), output_format, max_cell_length=100)


@hp.add_study_command("compare")
def compare(study: Study, arguments: Arguments, output_format: str) -> None:
    """Compare predicted scores by a group or a number.

    A column that varies within authors, such as a wave, is compared within authors. Stored labels are compared too.
    Effects have 95% confidence intervals, and p-values are Holm-corrected over all rows.

    \b
      hp compare --by condition --control age,gender
      hp compare --by wave --plot waves.pdf -o waves.docx
    """
    print_comparison(study.compare(**arguments), output_format)


@hp.add_study_command("correlate")
def correlate(study: Study, arguments: Arguments, output_format: str) -> None:
    """Correlate language features with an outcome.

    It tests words, phrases, dictionary categories, topics or measures against an observed label or an ingested
    column. In the output, effect is the partial correlation and q is the false discovery rate.

    \b
      hp correlate --trait N --control age --plot words.svg
      hp correlate --by condition --features phrases --all
      hp correlate --trait N --sentences worry
    """
    print_correlations(study.correlate(**arguments), output_format)


@hp.add_study_command("measure")
def measure(study: Study, arguments: Arguments, output_format: str) -> None:
    """Score texts on validated measures, or on your own.

    It needs no labels and no training. NAMES is one name, several with commas, or all. It scores the stored documents
    unless you pass a TEXT, - for standard input, or --file. A shipped measure's score is in standard deviations of a
    reference sample, and is no diagnosis. For your own measure, the items are a table with the columns text and key:
    + marks a statement of the construct, and - a statement of its opposite.

    \b
      hp measure --list
      hp measure valence,anxiety --file diary.csv
      hp measure joy "Wir haben es geschafft!" --language de
      hp measure low_mood --items low-mood.csv --by-author
    """
    arguments["text"] = _resolve_texts(arguments, "Put --items or --file before it.")
    table = study.measure(**arguments)
    if arguments["list"]:
        print_measure_cards(table, output_format)
    elif arguments["forget"]:
        return
    elif output_format == "table" and not (arguments["text"] or arguments.get("file")):
        print_measure_summary(table)
    else:
        print_frame(table, output_format)


@hp.add_study_command("count")
def count(study: Study, arguments: Arguments, output_format: str) -> None:
    """Count a dictionary's words in each document.

    \b
      hp count --dictionary mine.dic
      hp count --dictionary lexicon.csv --by-author --format csv
    """
    counts = study.count(**arguments)
    if not arguments["forget"]:
        print_frame(counts, output_format)


@hp.add_study_command("topics")
def topics(study: Study, arguments: Arguments, output_format: str) -> None:
    """Cluster the stored sentences into topics.

    \b
      hp topics -k 8
      hp correlate --trait N --features topics
      hp correlate --features topics --sentences 3
    """
    print_frame(study.topics(**arguments), output_format, max_cell_length=80)


@hp.add_study_command("draw")
def draw(study: Study, arguments: Arguments) -> None:
    """Draw a document's graph as SVG, PDF or PNG.

    \b
      hp draw sample-007 -o graph.svg
      hp draw sample-007 -o tree.png --kind hierarchy --sentences 2-4
    """
    study.draw(**arguments)


@hp.add_study_command("report")
def report(study: Study, arguments: Arguments) -> None:
    """Write a self-contained HTML report of the study.

    It holds no participant's text unless you pass --text, or name a document with --doc.

    \b
      hp report -o report.html
      hp report -o private.html --text --doc sample-007
      hp report -o paper.html --control age --figures figures --figure-format pdf
    """
    study.report(**arguments)


@hp.add_study_command("export")
def export(study: Study, arguments: Arguments) -> None:
    """Write a table, hypergraphs or a model to a file.

    WHAT is predictions (the default), measures, metrics, folds, vectors, hypergraphs or model. Tables are written as
    .csv, .xlsx or .parquet, hypergraphs as HIF (.json), and a model as .safetensors.

    \b
      hp export predictions -o scores.xlsx --by-author
      hp export vectors --level sent -o sentences.parquet
      hp export model -o ours.safetensors
    """
    study.export(**arguments)


@hp.add_study_command("summary")
def info(study: Study, arguments: Arguments, output_format: str) -> None:
    """Show the store's size, encoder, labels and runs, or a model file's card."""
    print_rows(["item", "value"], study.summary(**arguments), output_format, max_cell_length=500)


@hp.add_study_command("reencode")
def reencode(study: Study, arguments: Arguments, output_format: str) -> None:
    """Copy the store with different encoder settings.

    Texts, authors, labels, columns and user-created tables are copied; runs are not. If it is interrupted, run the
    same command to resume.

    \b
      hp reencode --encoder best -o best.duckdb
      hp reencode --context sentence -o by-sentence.duckdb
    """
    print_frame(study.reencode(**arguments), output_format)


@hp.add_study_command(
    "delete",
    click.Argument(["doc_ids"], nargs=-1, metavar="[DOC_ID]..."),
    click.Option(["-y", "--yes"], is_flag=True, help="Do not ask for confirmation."),
)
def delete(study: Study, arguments: Arguments, doc_ids: tuple[str, ...], yes: bool, output_format: str) -> None:
    """Permanently delete documents, authors or runs.

    The text is removed from every table, from the index and from the bytes of the store's files. Runs that were
    trained on it are listed. Later ingests skip a deleted text or author unless you pass --readmit.

    \b
      hp delete --author p017
      hp delete --run 2 --yes
    """
    arguments["doc"] = [*doc_ids, *arguments.get("doc", ())]
    if not yes:
        arguments["confirm"] = lambda question: click.confirm(question, abort=True, err=True)
    print_frame(study.delete(**arguments), output_format)


@hp.add_study_command("example")
def example(study: Study, arguments: Arguments) -> None:
    """Write a bundled example file for a tutorial.

    Its texts are model-written and model-labelled.

    \b
      hp example sample -o study.csv
    """
    study.example(**arguments)


def _resolve_texts(arguments: Arguments, file_advice: str) -> list[str] | None:
    """Return the TEXT arguments, reading "-" from standard input, or None if there are none.

    A single TEXT that names an existing file is rejected with `file_advice`, since its name would be scored.
    """
    texts = list(arguments.get("text", ()))
    if texts == ["-"]:
        from hyperpersona_dgl.readers.text_file import read_text_stream

        return [read_text_stream(sys.stdin.buffer, arguments.get("encoding"))]
    if len(texts) == 1 and "." in texts[0] and os.path.isfile(texts[0]):  # noqa: PTH113 (a text may be too long for a path)
        raise click.UsageError(f"{texts[0]!r} is a file. {file_advice}")
    return texts or None
