"""Prints the (step, value) pairs that TensorBoard's own reader finds for each tag in a folder.

Usage: read_events.py FOLDER
"""

import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def main(folder: str) -> None:
    reader = EventAccumulator(folder).Reload()
    tags = reader.Tags()["scalars"]
    print(json.dumps({tag: [(event.step, event.value) for event in reader.Scalars(tag)] for tag in tags}))


if __name__ == "__main__":
    main(*sys.argv[1:])
