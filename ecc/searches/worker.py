"""A worker's process, which its supervisor starts."""

import errno
import gc
import pickle
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ecc.errors import DiskFull
from ecc.searches.supervisor import RESULT, SETTING, TASK, mailbox, started_file

if TYPE_CHECKING:
    from ecc.searches.workshop import Workshop


def work(folder: Path, index: int, device: str, parent: int, neighbours: int, pause: float) -> None:
    gc.disable()  # the imports are quicker so
    import joblib

    from ecc.searches.workshop import Workshop, shared_work
    from ecc.stages.hardware import pick_device
    from ecc.sweeps.batches import end_with
    from ecc.sweeps.memory import reuse_freed_memory

    gc.freeze()
    gc.enable()
    end_with(parent)
    reuse_freed_memory(large_blocks=False)
    setting = joblib.load(folder / SETTING, mmap_mode="c")
    shop = Workshop(setting, pick_device(device), shared_work(setting.data, neighbours))
    serve(shop, folder, index, pause)


def serve(shop: "Workshop", folder: Path, index: int, pause: float) -> None:
    """Answers each task with its result, or with the full disk that kept it from having one."""
    tasks, results = mailbox(folder, index, TASK), mailbox(folder, index, RESULT)
    number, _ = tasks.receive() or (0, None)  # that task was for a process that is dead
    try:
        started_file(folder, index).touch()
        results.send((number, None))
    except OSError as error:
        results.send((number, DiskFull.behind(error, folder) or error))
    while True:
        while (message := tasks.receive()) is None:
            time.sleep(pause)
        number, content = message
        try:
            results.send((number, shop.do(*pickle.loads(content))))
        except DiskFull as full:
            results.send((number, full))


if __name__ == "__main__":
    folder, index, device, parent, neighbours, pause = sys.argv[1:]
    try:
        work(Path(folder), int(index), device, int(parent), int(neighbours), float(pause))
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):  # the folder goes when the search is over
            raise
