"""Prints the scalars that TensorBoard's own reader finds, watching while a command runs, and afterwards.

Usage: read_events.py FOLDER COMMAND...
"""

import json
import subprocess
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def scalars(reader: EventAccumulator) -> dict[str, list[tuple[int, float]]]:
    tags = reader.Reload().Tags()["scalars"]
    return {tag: [(event.step, event.value) for event in reader.Scalars(tag)] for tag in tags}


def main(folder: str, *command: str) -> None:
    watching = EventAccumulator(folder).Reload()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    readers = {
        "watching": watching,
        "afterwards": EventAccumulator(folder),
        # As TensorBoard's default loader does.
        "ignoring_sessions": EventAccumulator(folder, purge_orphaned_data=False),
    }
    print(json.dumps({name: scalars(reader) for name, reader in readers.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
