import pytest

from hyperpersona_dgl.encoder.backends.transformers import is_out_of_memory


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("MPS backend out of memory", True),
        ("CUDA error: CUBLAS_STATUS_NOT_SUPPORTED", False),
    ],
)
def test_is_out_of_memory_reads_message(message, expected):
    assert is_out_of_memory(RuntimeError(message)) is expected
