"""ONNX Runtime, with its telemetry off. Import it from here alone."""

import os

# It reads this as it is imported, and would by then have stored a device id and queued an event to send.
_SWITCH = "ORT_DISABLE_TELEMETRY"
_before = os.environ.get(_SWITCH)
os.environ[_SWITCH] = "1"
try:
    import onnxruntime
finally:
    if _before is None:
        del os.environ[_SWITCH]
    else:
        os.environ[_SWITCH] = _before
onnxruntime.disable_telemetry_events()  # for a program that had imported it already, and for Windows' own tracing

__all__ = ["onnxruntime", "open_session"]


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """Open a graph that runs on its caller's thread. With no threads of its own, it is safe across a fork."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    # Its fusion of Add with LayerNormalization is several times slower than the pair.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
