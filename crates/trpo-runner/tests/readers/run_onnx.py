"""Checks an ONNX model, and prints what onnxruntime makes of some rows.

Usage: run_onnx.py MODEL ROWS.json
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def main(model: str, rows_file: str) -> None:
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    rows = np.array(json.loads(Path(rows_file).read_text()), dtype=np.float32)

    def act(batch: np.ndarray) -> list[float]:
        return session.run(["action"], {"observation": batch})[0].ravel().tolist()

    (output,) = session.get_outputs()
    result = {
        "type": f"{output.type} {output.shape}",
        "together": act(rows),
        "one_by_one": [value for row in rows for value in act(row[None])],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
