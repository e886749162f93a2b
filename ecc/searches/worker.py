"""Inside a worker's process."""

import gc
import os
import pickle

import joblib
import torch
from threadpoolctl import threadpool_limits

from ecc.searches.supervisor import SETTING, Supervisors
from ecc.searches.workshop import Workshop
from ecc.stages.hardware import pick_device
from ecc.sweeps.batches import end_with
from ecc.sweeps.memory import reuse_freed_memory

_shops: list[Workshop] = []  # this process's one


def start(supervisors: Supervisors, index: int, parent: int) -> bytes:
    end_with(parent)
    threads = supervisors.threads or int(os.environ.get("SLURM_CPUS_PER_TASK") or torch.get_num_threads())
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    reuse_freed_memory()
    setting = joblib.load(supervisors.folder / SETTING, mmap_mode="c")
    _shops.append(Workshop(setting, pick_device(supervisors.devices[index])))
    gc.freeze()
    return b""


def do(task: bytes, seconds: float | None) -> bytes:
    return pickle.dumps(_shops[0].do(pickle.loads(task), seconds))
