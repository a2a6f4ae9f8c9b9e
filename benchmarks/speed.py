"""Time each step beside its peer, in one run, with the same threads, encoder and layers.

python benchmarks/speed.py essays.csv                                    # ingest, with each named encoder
python benchmarks/speed.py essays.csv --rows avx2
python benchmarks/speed.py essays.csv --rows training,predict,start --store ESSAYS_STORE
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import peers
import torch
from measure import HP_EXECUTABLE, ResourceUsage, measure_command
from peers import time_call

from hyperpersona_dgl import Study
from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS, EncoderSpec
from hyperpersona_dgl.encoder.backends.selection import supports_bfloat16
from hyperpersona_dgl.encoder.backends.validation import compute_mean_cosine
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.segmentation import segment_texts
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.storage.store import Store

INGEST_ESSAY_COUNTS = {"default": 1200, "paper": 360, "best": 120}  # each takes about 40 s on two cores
PEER_ESSAY_COUNTS = {"default": 60, "paper": 16, "best": 6}  # peers are slower, so they are timed on a sample
PEER_GRAPH_COUNT = 400
AVX2_ENVIRONMENT = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}


class PeerTrial(NamedTuple):
    """The speed of transformers with one precision and batch size."""

    seconds_per_token: float
    batch_size: int
    dtype: torch.dtype
    encode: Callable[..., object]


def print_row(task: str, usage: float | ResourceUsage, peer_seconds: float, note: str = "") -> None:
    """Print one row of the Markdown table. `usage` is this package's time, with or without its peak memory."""
    duration = usage.seconds if isinstance(usage, ResourceUsage) else usage
    memory = f"{usage.gigabytes:.2f} GB" if isinstance(usage, ResourceUsage) else ""
    speedup = peer_seconds / duration
    print(f"| {task} | {duration:.3g} s | {peer_seconds:.4g} s | {speedup:.2f}x | {memory} | {note} |", flush=True)


def measure_peak_int8_rate() -> float:
    """Return the operations per second of a bare 8-bit matrix product."""
    codes = torch.randn(1024, 768).abs().to(torch.uint8)
    packed_weight = torch.ops.onednn.qlinear_prepack(torch.randn(3072, 768).to(torch.int8), None)
    weight_arguments = (packed_weight, torch.ones(3072), torch.zeros(3072, dtype=torch.int64), None)
    output_arguments: tuple = (1.0, 0, torch.float32, "none", [], "")
    multiply = partial(torch.ops.onednn.qlinear_pointwise, codes, 1.0, 0, *weight_arguments, *output_arguments)
    return 2 * 1024 * 768 * 3072 / min(time_call(multiply) for _ in range(40))


def build_windows(spec: EncoderSpec, texts: list[str]) -> list[list[int]]:
    """Return this package's token windows, so that a peer encodes exactly the same tokens."""
    encoder = EncodingPipeline(spec).load_encoder()
    alignment = encoder.align(segment_texts(texts))
    return [window.tolist() for window in encoder.frame_windows(alignment.tokens, alignment.window_lengths)]


def list_peer_settings(*, fp32_only: bool) -> dict[torch.dtype, tuple[int, ...]]:
    """Return the batch sizes that are worth trying in each precision on this machine."""
    if torch.cuda.is_available():
        return {torch.float16: (32, 128)}
    if fp32_only or not supports_bfloat16("cpu"):
        return {torch.float32: (1, 4, 16)}
    return {torch.float32: (1, 4), torch.bfloat16: (1, 4, 16)}


def time_peer_encoding(spec: EncoderSpec, windows: list[list[int]], *, fp32_only: bool = False) -> tuple[str, float]:
    """Return a description and the time of length-sorted batches, with the settings that a trial finds fastest."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    trials = []
    for dtype, batch_sizes in list_peer_settings(fp32_only=fp32_only).items():
        encode = partial(peers.encode_sorted_batches, peers.Transformer(spec, dtype, device))
        for batch_size in batch_sizes:
            trial_windows = sorted(windows, key=len)[-max(batch_size, 4) :]
            warmup_count = 1 if dtype == torch.float32 else batch_size
            encode(trial_windows[:warmup_count], batch_size)
            duration = time_call(partial(encode, trial_windows, batch_size))
            trials.append(PeerTrial(duration / sum(map(len, trial_windows)), batch_size, dtype, encode))
    best_trial = min(trials, key=lambda trial: trial.seconds_per_token)
    encode_all = partial(best_trial.encode, windows, best_trial.batch_size)
    encode_all()  # warm up every shape, as a long job would have
    description = f"sorted {str(best_trial.dtype).removeprefix('torch.')} batches of {best_trial.batch_size}"
    return description, time_call(encode_all)


def time_encoding(spec: EncoderSpec, texts: list[str]) -> float:
    """Return this package's time to encode `texts`, without startup or storage."""
    pipeline = EncodingPipeline(spec)
    with pipeline.open_pool(ExecutionConfig()) as pool:
        return min(time_call(lambda: list(pipeline.encode_batches(texts, pool, "Encoding"))) for _ in range(2))


def measure_word_cosine(spec: EncoderSpec, text: str) -> float:
    """Return the mean cosine between the word vectors of the default precision and those of fp32."""
    words = EncodingPipeline(spec).encode([text]).words
    fp32_words = EncodingPipeline(spec, "fp32").encode([text]).words
    assert words and fp32_words
    return compute_mean_cosine(torch.as_tensor(words.vectors), torch.as_tensor(fp32_words.vectors))


def time_onnx_encoding(spec: EncoderSpec, windows: list[list[int]], directory: Path) -> tuple[float, float]:
    """Return the time of ONNX Runtime's 8-bit model, and its mean cosine with fp32."""
    model = peers.Transformer(spec)
    encode = partial(peers.encode_sorted_batches, peers.quantize_with_onnx(model, directory))
    expected_vectors = torch.cat(peers.encode_sorted_batches(model, windows[:4], 4))
    cosine = compute_mean_cosine(torch.cat(encode(windows[:4], 4)), expected_vectors)
    return min(time_call(partial(encode, windows, batch_size)) for batch_size in (1, 4)), cosine


def benchmark_ingest(name: str, essays: pd.DataFrame, directory: Path, share: float) -> None:
    """Time `hp ingest`. Peers are timed on a sample of the same essays, and scaled by the token count."""
    spec = NAMED_ENCODERS[name]
    table = essays[: max(2, round(INGEST_ESSAY_COUNTS[name] * share))]
    sample_texts = essays["TEXT"][: max(2, round(PEER_ESSAY_COUNTS[name] * share))].tolist()
    windows = build_windows(spec, sample_texts)
    token_count = sum(map(len, build_windows(spec, table["TEXT"].tolist())))
    peer_scale = token_count / sum(map(len, windows))
    table_path = directory / "essays.csv"
    table.to_csv(table_path, index=False)
    store_path = directory / f"{name}.duckdb"
    usage = measure_command(HP_EXECUTABLE, "ingest", table_path, "--encoder", name, "--store", store_path)

    operation_count = token_count * 24 * spec.width**2 * spec.layer_range[-1]  # in the linear layers
    utilization = operation_count / usage.seconds / measure_peak_int8_rate()
    note = f"{token_count / usage.seconds:,.0f} tokens/s, {utilization:.0%} of the CPU's limit"
    peer_name, peer_seconds = time_peer_encoding(spec, windows)
    print_row(f"`{name}`, ingest of {len(table)} essays; {peer_name}", usage, peer_seconds * peer_scale, note)

    note = f"word cosine with fp32 {measure_word_cosine(spec, sample_texts[0]):.4f}"
    task = f"`{name}`, encoding alone, {len(sample_texts)} essays; the same"
    print_row(task, time_encoding(spec, sample_texts), peer_seconds, note)

    if name != "best":
        onnx_seconds, cosine = time_onnx_encoding(spec, windows, directory)
        task = f"`{name}`, ingest; ONNX Runtime's stock 8 bits"
        print_row(task, usage, onnx_seconds * peer_scale, f"its cosine {cosine:.3f}")


def benchmark_avx2(essays: pd.DataFrame, share: float) -> None:
    """Time encoding without AVX-512. The libraries read the variables on import, so this runs in a new process."""
    if os.environ.get("NUMBA_CPU_NAME") != AVX2_ENVIRONMENT["NUMBA_CPU_NAME"]:
        command = [sys.executable, *sys.argv, "--rows", "avx2", "--no-header"]
        subprocess.run(command, env=os.environ | AVX2_ENVIRONMENT, check=True)
        return
    for name in ("default", "paper"):
        spec = NAMED_ENCODERS[name]
        texts = essays["TEXT"][: max(2, round(PEER_ESSAY_COUNTS[name] * share / 2))].tolist()
        peer_name, peer_seconds = time_peer_encoding(spec, build_windows(spec, texts), fp32_only=True)
        task = f"`{name}`, encoding held to AVX2, {len(texts)} essays; {peer_name}"
        print_row(task, time_encoding(spec, texts), peer_seconds)


def time_peer_training(study: Study) -> float:
    """Return PyTorch Geometric's training time per graph and epoch."""
    graphs = study.dataset("N")[:PEER_GRAPH_COUNT]
    graph_count = len(graphs)
    train_epoch = peers.build_geometric_epoch(graphs)
    return min(time_call(train_epoch), time_call(train_epoch)) / graph_count


def benchmark_training(store_path: Path, directory: Path) -> None:
    """Time an epoch as half the difference between three epochs and one, which includes its validation."""
    study = Study(shutil.copy(store_path, directory / "training.duckdb"))
    peer_seconds_per_graph = time_peer_training(study)
    train = partial(study.train, "N", recipe="paper")
    train(epochs=1)  # warm up
    one_epoch_seconds = time_call(partial(train, epochs=1))
    three_epoch_seconds = time_call(partial(train, epochs=3))
    query = "from all_predictions where run_id = (select max(run_id) from runs) and role = 'train'"
    graph_count = len(study.sql(query))
    task = f"the paper's model, an epoch of {graph_count} essays; PyTorch Geometric"
    print_row(task, (three_epoch_seconds - one_epoch_seconds) / 2, peer_seconds_per_graph * graph_count)


def benchmark_predict(essays: pd.DataFrame, store_path: Path) -> None:
    """Time one prediction, in a new process and in a warm one."""
    text = " ".join(essays["TEXT"][1].split()[:300])
    spec = Store(store_path).read_settings().encoder
    script = (sys.executable, "-c", peers.EMBED_SCRIPT, spec.name, spec.revision, *spec.layers.split("-"), text)
    peer_usage = measure_command("env", "-u", "GOMP_SPINCOUNT", "HF_HUB_OFFLINE=1", *script, repeats=5)
    usage = measure_command(HP_EXECUTABLE, "predict", text, "--store", store_path, repeats=5)
    print_row("predict 300 words, new process; a script that only embeds", usage, peer_usage.seconds)
    warm_seconds = time_call(partial(Study(store_path).predict, text), 21)
    peer_seconds = time_call(partial(peers.Transformer(spec).embed, text), 21)
    print_row("Study.predict, warm; that script's forward pass", warm_seconds, peer_seconds)


def benchmark_startup(store_path: Path) -> None:
    """Time the commands that load no encoder, beside a bare import of DuckDB."""
    peer_seconds = measure_command(sys.executable, "-c", "import duckdb", repeats=11).seconds
    print_row("hp --help; import duckdb", measure_command(HP_EXECUTABLE, "--help", repeats=11), peer_seconds)
    for command in (["info"], ["sql", "select count(*) from documents"]):
        usage = measure_command(HP_EXECUTABLE, *command, "--store", store_path, repeats=5)
        print_row(f"hp {command[0]}; import duckdb", usage, peer_seconds, f"{usage.seconds - peer_seconds:.2f} s more")


def print_header() -> None:
    """Print the machine's description and the table's header."""
    cpu = f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.backends.cpu.get_cpu_capability()}"
    print(f"{cpu}, {torch.get_num_threads()} threads: {measure_peak_int8_rate() / 1e9:.0f} GOPS in 8 bits")
    print("\n| work; peer | ours | peer | ratio | peak | |\n|---|---|---|---|---|---|", flush=True)


def main() -> None:
    """Run the benchmarks that `--rows` names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--rows", default=",".join(INGEST_ESSAY_COUNTS))
    parser.add_argument("--share", type=float, default=1, help="scales the number of essays that are ingested")
    parser.add_argument("--store", type=Path, help="all essays, ingested and trained; it is not changed")
    parser.add_argument("--no-header", action="store_true")
    arguments = parser.parse_args()
    essays = pd.read_csv(arguments.essays, encoding="cp1252")
    if not arguments.no_header:
        print_header()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        benchmarks: dict[str, Callable[[], None]] = {
            "avx2": partial(benchmark_avx2, essays, arguments.share),
            "training": partial(benchmark_training, arguments.store, directory),
            "predict": partial(benchmark_predict, essays, arguments.store),
            "start": partial(benchmark_startup, arguments.store),
        }
        for name in INGEST_ESSAY_COUNTS:
            benchmarks[name] = partial(benchmark_ingest, name, essays, directory, arguments.share)
        for name in arguments.rows.split(","):
            benchmarks[name]()


if __name__ == "__main__":
    main()
