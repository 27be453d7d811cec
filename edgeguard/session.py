"""onnxruntime sessions that are quiet, and stay on the provider that they were given."""

import ctypes
import io
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeAlias

import onnxruntime

from edgeguard.errors import EdgeGuardError, ModelError, first_line

Session: TypeAlias = onnxruntime.InferenceSession

CPU: tuple[str, dict[str, Any]] = ("CPUExecutionProvider", {})
CUDA = ("CUDAExecutionProvider", {"use_tf32": "0"})  # TF32 moves logits by tenths
TENSORRT = ("TensorrtExecutionProvider", {"trt_fp16_enable": False})
PROVIDERS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "cpu": [CPU],
    "cuda": [CUDA],
    "tensorrt": [TENSORRT, CUDA],
}
FATAL_ONLY = 4


def open_session(
    model: Path | bytes, provider: str = "auto", threads: int | None = None
) -> Session:
    """`auto` takes CUDA where it works, else the CPU. A provider that is named runs or fails."""
    provider = provider.lower().removesuffix("executionprovider")
    if threads is not None and threads < 1:
        raise EdgeGuardError("threads must be 1 or more")
    if provider == "auto":
        with suppress(EdgeGuardError):
            return open_session(model, "cuda", threads)
        provider = "cpu"
    if provider not in PROVIDERS:
        raise EdgeGuardError(f"provider '{provider}' is not one of auto, {', '.join(PROVIDERS)}")
    if provider == "cpu":
        return _create(model, provider, threads)

    wanted = PROVIDERS[provider][0][0]
    if wanted in onnxruntime.get_available_providers() and _has_nvidia_driver():
        with redirect_stdout(io.StringIO()):  # its banners would land among our JSON lines
            onnxruntime.set_default_logger_severity(FATAL_ONLY)
            if hasattr(onnxruntime, "preload_dlls"):  # new in 1.21
                onnxruntime.preload_dlls()
            session = _create(model, provider, threads)
        if session.get_providers()[0] == wanted:
            return session
    raise EdgeGuardError(
        f"provider '{provider}' cannot run here; it needs an NVIDIA GPU, its driver "
        "and edgeguard[cuda], or else choose the provider 'cpu'"
    )


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _create(model: Path | bytes, provider: str, threads: int | None) -> Session:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads or 0
    # Workers spin within a run, which is quick, and sleep between frames.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    source = model if isinstance(model, bytes) else str(model)
    try:
        session = Session(source, options, providers=PROVIDERS[provider], enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no base class
        name = "the model" if isinstance(model, bytes) else model
        raise ModelError(
            f"{name} is damaged, or not an ONNX file that this onnxruntime can run; "
            f"copy or export it again ({first_line(error).rpartition('] : ')[2]})"
        ) from None
    session.disable_fallback()
    return session


def run(session: Session, outputs: list[str] | None, feed: dict[str, Any]) -> list[Any]:
    try:
        return session.run(outputs, feed)
    except Exception as error:
        raise ModelError(f"the model failed to run: {first_line(error)}") from None
