"""Measures the time and memory that `plait` takes to read Ascend traces of growing size.

Usage: python3 benchmarks/large_trace.py PLAIT [MIB...]

The events are made up, in the proportions of a real trace: most are the host's, with call stacks.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS_PER_CALL = 40
CALL_STACK = "/site-packages/torch/nn/modules/module.py(1527): _call_impl;" * 8


def events_of_layer(index: int) -> list[dict[str, object]]:
    """A run of kernels, and the collective that follows them."""
    start = 1.7e15 + index * 5000
    events: list[dict[str, object]] = []
    for kernel in range(KERNELS_PER_CALL):
        span = {"ph": "X", "tid": 1, "ts": f"{start + kernel * 100:.3f}", "dur": 90}
        host = {"Sequence number": kernel, "Call stack": CALL_STACK}
        task = {"Task Type": "AI_CORE", "Task Id": kernel, "Model Id": 4294967295}
        events += [
            span | {"name": "aten::mm", "pid": 1, "cat": "cpu_op", "args": host},
            span | {"name": "aclnnMm_MatMulV2", "pid": 2, "args": task},
            span | {"name": "Computing", "pid": 3},
        ]
    call = {"data_type": "BFP16", "count": 1 << 24, "rank_size": 8, "alg_type": "MESH-RING"}
    span = {"ph": "X", "pid": 4, "tid": 0, "ts": f"{start + 4000:.3f}", "dur": 900}
    return [*events, span | {"name": f"hcom_allReduce__007_{index}_1", "args": call}]


def write_trace(path: Path, size: int) -> None:
    with path.open("w") as file:
        written = index = 0
        while written < size:
            events = json.dumps(events_of_layer(index))[1:-1]
            written += file.write(("," if index else "[") + events)
            index += 1
        file.write("]")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("trace MiB  processor s  peak MiB")
    for mebibytes in map(int, sys.argv[2:] or ["256", "1024"]):
        with tempfile.TemporaryDirectory() as folder:
            write_trace(Path(folder, "trace_view.json"), mebibytes << 20)
            command = [sys.argv[1], "replay", folder, "-t", "atlas-800t-a2"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0 and process.stderr is not None:
                sys.exit(process.stderr.read().decode())
        seconds = usage.ru_utime + usage.ru_stime
        print(f"{mebibytes:9} {seconds:12.1f} {usage.ru_maxrss / 1024:9.0f}")


if __name__ == "__main__":
    main()
