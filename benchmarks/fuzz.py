"""Fuzz the readers of tables, transcripts and dictionaries, guided by coverage, until the first traceback or hang.

    pip install atheris
    python benchmarks/fuzz.py -max_total_time=600

Further arguments go to libFuzzer. The input that failed is saved as crash-* or timeout-* in the working directory;
pass its name to run it again. Binary formats are left to the libraries that parse them.
"""

import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["hyperpersona_dgl"]):
    from hyperpersona_dgl.corpus.loader import read_corpus
    from hyperpersona_dgl.exceptions import HyperPersonaError
    from hyperpersona_dgl.features.lexicon_readers import read_dictionary
    from hyperpersona_dgl.options.reading import ReadOptions

SUFFIXES = ("csv", "txt", "jsonl", "vtt", "srt", "cha", "dic", "dicx", "yml", "cat")
OPTION_SETS: tuple[dict[str, Any], ...] = (
    {},
    {"speaker": "Client"},
    {"speaker": "all", "missing": ["-99", "text=skip"]},
    {"text_column": ["2", "3"], "no_author_column": True},
    {"label": "mood=4", "scale": "1-7"},
    {"categorical": "mood", "author_column": "1", "speaker": "not Client"},
    {"no_header": True, "text_column": "*"},
    {"multi_label": "3", "composite": "calm=4,-5", "item_scale": "1-5", "recode": "Agree=4"},
)
MODES = ("ingest", "score", "join", "dictionary")  # "join" also reads the file as its own label file
SEEDS = {
    "csv": [
        'id,text,cNEU,mood\np1,"I said ""no"",\nand left.",y,3\np2,It rained all day.,n,-99\n',
        "Title\n\nResponseId;Status;Q1;email\nAntwort-ID;Typ;Wie war es?;E-Mail\nR_1;0;Es war gut so;a@example.org\n",
        '"","user","text","wave","my_openess","my_stability"\n"1","a",NA,1,2,3\n"2","A","I \\"ran\\"",2,"1,5",4\n',
        "interview\tspeaker\ttext\n1\tTherapist\tHow are you?\n1\tClient\tI am fine now.\n2\tClient\tNot bad at all.\n",
        "code,first_name,phone,text,dob\nab12,Ann,+44 20 7946 0001,One two three,1990-01-01\nab12,Ann,,skip,\n",
        'participant,item,response\np1,day,"{""a"": ""I went home.""}"\np1,calm,3\np2,calm,4\np3,calm,1\nEND OF FILE\n',
        'id,text,codes,a,b\np1,"""It\\u2019s late.""",Work;Sleep,Agree,2 - Rarely\np2,{},"4,27",(3),1\n',
        "term,category,weight\n_intercept,joy,1\nhapp*,joy,0.5\nfed up,joy,-2\n",
    ],
    "cha": ["@Begin\n*INV:\twell ?\n*PAR:\t<I &-um> [/] I left . \x151_9\x15\n%mor:\tn\n@End\n"],
    "dic": ["%\n1\tjoy\n2\tfear\n%\nhapp*\t1\nkind of\t1\t2\nlike\t(02)1/2\n"],
    "dicx": ["DicTerm,joy,fear\nhapp*,X,\nafraid,,X\n"],
    "yml": ["good: [happy, calm*]\nbad:\n  fear:\n    - afraid\n"],
    "cat": ["AFFECT\n\tJOY\n\t\tHAPP* (1)\n\t\tFED_UP (1)\n"],
    "txt": [
        "14/03/2024, 09:01 - Ann Lee: Hello\nthere\n[14.03.24, 09:02:10] Bo: <Media omitted>\n",
        "[00:00:00.000 --> 00:00:04.000]  (speaker 0) Hello.\n[00:00:04.000 --> 00:00:06.000]  (speaker 1) Hi.\n",
        "afraid\t-2\nhappy\t3\n",
        "Interview 1\n[00:01] Therapist: Hello.\nClient: Hi. Therapist: Well?\nAnn Lee  0:03\nI went home.\n",
    ],
    "jsonl": ['{"data": [{"id": 1, "text": "I went home.", "user": {"id": 7, "name": "Ann"}}], "meta": {"n": [1]}}\n'],
    "vtt": [
        "WEBVTT\n\n1\n00:01.000 --> 00:02.000\n<v Client>Hi.</v><v Bo>Yes\n\n00:02.000 --> 00:03.000\nAnn Lee: No\n"
    ],
    "srt": ["1\n00:00:01,000 --> 00:00:02,000\nClient: <i>Hi.</i>\n\n2\n00:00:02,000 --> 00:00:03,000\nBo: No\n"],
}


def check_input(directory: Path, data: bytes) -> None:
    """Read one fuzzer input, and raise if the reader crashes or returns an inconsistent corpus.

    The first byte of `data` selects the format, the second the mode and options, and the rest is the file.
    """
    if len(data) < 2:
        return
    path = directory / f"input.{SUFFIXES[data[0] % len(SUFFIXES)]}"
    path.write_bytes(data[2:].decode(errors="ignore").encode())
    mode_index, option_index = divmod(data[1], len(OPTION_SETS))
    mode = MODES[mode_index % len(MODES)]
    options = ReadOptions(**OPTION_SETS[option_index], encoding="utf-8", labels=path if mode == "join" else None)
    try:
        if mode == "dictionary":
            read_dictionary(path, encoding="utf-8", aggregate="mean" if option_index % 2 else "auto")
            return
        corpus = read_corpus([path], options, for_scoring=mode == "score")
    except HyperPersonaError as error:
        if is_internal_error(error.__cause__):
            raise
        return
    documents = corpus.documents
    assert documents["doc_id"].is_unique
    assert all(documents["doc_id"])
    assert all(documents["author_id"])
    assert set(corpus.labels["doc_id"]) <= set(documents["doc_id"])


def is_internal_error(cause: BaseException | None) -> bool:
    """Return whether an exception that was reported as a damaged file came from this package, and not a library."""
    if cause is None or isinstance(cause, RecursionError):
        return False
    return "hyperpersona_dgl" in traceback.extract_tb(cause.__traceback__)[-1].filename


def write_seeds(directory: Path) -> None:
    """Write each of `SEEDS` to `directory`, once for each mode and set of options."""
    directory.mkdir()
    for suffix, texts in SEEDS.items():
        for text_index, text in enumerate(texts):
            for selector in range(len(MODES) * len(OPTION_SETS)):
                prefix = bytes([SUFFIXES.index(suffix), selector])
                (directory / f"{suffix}-{text_index}-{selector}").write_bytes(prefix + text.encode())


def main() -> None:
    """Fuzz from the seeds, or replay the inputs that the command line names."""
    arguments = [sys.argv[0], "-timeout=10", "-max_len=600", "-len_control=0", *sys.argv[1:]]
    is_replay = any(not argument.startswith("-") for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as temp_directory:
        if not is_replay:
            seed_directory = Path(temp_directory, "seeds")
            write_seeds(seed_directory)
            arguments.append(str(seed_directory))
        atheris.Setup(arguments, partial(check_input, Path(temp_directory)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
