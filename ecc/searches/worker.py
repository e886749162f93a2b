"""A worker's process, which its supervisor starts."""

import gc
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path


def work(folder: Path, index: str, device: str, parent: int) -> None:
    gc.disable()  # the imports are quicker so
    import joblib

    from ecc.searches.supervisor import PAUSE, SETTING
    from ecc.searches.workshop import Workshop
    from ecc.stages.hardware import pick_device
    from ecc.sweeps.batches import end_with
    from ecc.sweeps.memory import reuse_freed_memory

    gc.freeze()
    gc.enable()
    end_with(parent)
    reuse_freed_memory()
    shop = Workshop(joblib.load(folder / SETTING, mmap_mode="c"), pick_device(device))
    task, scratch, answer = folder / f"{index}.task", folder / f"{index}.partial", b""
    task.unlink(missing_ok=True)  # it was for a process that is dead
    task.with_suffix(".started").touch()
    while True:
        scratch.write_bytes(answer)
        scratch.replace(task.with_suffix(".result"))
        while not task.exists():
            time.sleep(PAUSE)
        content = task.read_bytes()
        task.unlink()
        answer = pickle.dumps(shop.do(*pickle.loads(content)))


if __name__ == "__main__":
    with suppress(FileNotFoundError):  # the folder goes when the search is over
        work(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4]))
