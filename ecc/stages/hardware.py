"""The few things that differ between devices: the fastest product, free memory and precision."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.errors import EccError, require, warn

_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}  # versions 2 and 1
_ONEDNN = torch.backends.mkldnn.is_available()  # some builds of torch, such as those for macOS, come without it
_LARGE_PRODUCT = 2**24  # multiplications; smaller products do not repay oneDNN's preparation
_CPU_BLOCK = 2**21  # values; about what the last-level cache holds
_MOST_GPU_BLOCK = 2**29  # values
_LONG_ROW = 4096  # values, as in a clip of sound
_LONG_ROWS_AT_ONCE = 32
_ROW_MULTIPLE = 64  # at some other numbers of rows, such as 287, oneDNN's products run at half speed
_WIDE_ROW = 2**17  # values of scratch space, from which a block may have only a few rows
_allowance = ContextVar("allowance", default=sys.maxsize)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Returns `F.linear`. Large float32 products go through oneDNN, since torch's default is slow on AMD."""
    if (
        _ONEDNN
        and not torch.jit.is_tracing()
        and x.is_cpu
        and x.dtype == torch.float32
        and len(x) * weight.numel() > _LARGE_PRODUCT
        and not (torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad))
    ):
        # On a strided weight, oneDNN falls back to a loop that is a thousand times as slow.
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight.contiguous(), bias, "none", [], "")
    return F.linear(x, weight, bias)


def tuned_for_cpu(x: Tensor) -> bool:
    """Tells whether extra steps that save arithmetic or fit a cache are worth it. On a GPU they would cost more."""
    return x.is_cpu


def large_buffer(like: Tensor, *shape: int) -> Tensor:
    """Returns `like.new_empty(shape)`, on NumPy's huge pages, whose first use is ten times as quick as torch's."""
    if like.is_cpu:
        return torch.from_numpy(np.empty(shape, dtype=like.new_empty(0).numpy().dtype))
    return like.new_empty(shape)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return min([psutil.virtual_memory().available, *cgroup_room(Path("/")), _allowance.get()])


@contextmanager
def allowing(size: int) -> Iterator[None]:
    """Lets at most `size` bytes of the host's memory count as free, so that learners plan for no more."""
    token = _allowance.set(size)
    try:
        yield
    finally:
        _allowance.reset(token)


def cgroup_room(root: Path) -> Iterator[int]:
    """Yields the bytes left under each limit on this process, such as a container's. psutil sees none of them."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_FILES:
            limit, used = _CGROUP_FILES[controller]
            for group in (Path(path), *Path(path).parents):
                folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
                with suppress(OSError, KeyError, ValueError):  # most groups have no limit
                    figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - int(figures[used])


def block_values(device: torch.device) -> int:
    """Returns how many values of scratch space to work on at once."""
    return min(free_bytes(device) // 64, _MOST_GPU_BLOCK) if device.type == "cuda" else _CPU_BLOCK


def block_rows(width: int, device: torch.device) -> int:
    """Returns how many rows to take at once when each needs `width` values of scratch space."""
    fitting = block_values(device) // max(width, 1)
    fewest = 256 if width < _WIDE_ROW else 16
    return max(fitting - fitting % _ROW_MULTIPLE, fewest)


def blocks_of(x: Tensor, width: int) -> tuple[Tensor, ...]:
    """Splits the rows into blocks, for work that needs `width` values of scratch space for each."""
    rows = block_rows(max(width, x.shape[1]), x.device)
    if x.is_cpu and x.shape[1] > _LONG_ROW:  # larger blocks of these leave hundreds of megabytes of holes in the heap
        rows = min(rows, _LONG_ROWS_AT_ONCE)
    return x.split(rows)


def pick_device(name: str | torch.device) -> torch.device:
    if isinstance(name, torch.device):
        return name
    if name == "auto":
        if torch.cuda.device_count() and (fault := _gpu_fault(0)):
            warn(f"The GPU cannot be used, so the CPU is. {fault}")
        return torch.device("cuda" if usable_gpus() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(name)):
        raise EccError(f"device={name} is not known. Choose auto, cpu, cuda or cuda:N.")
    if (device := torch.device(name)).type == "cuda":
        index = device.index or 0
        n_gpus = torch.cuda.device_count()
        require(index < n_gpus, f"device={name}, but torch finds {n_gpus} GPUs here. Use device=auto or device=cpu.")
        require(not (fault := _gpu_fault(index)), f"device={name} cannot be used. {fault}")
    return device


def usable_gpus() -> int:
    n_gpus = torch.cuda.device_count()
    return n_gpus if n_gpus and not _gpu_fault(0) else 0


@cache
def _gpu_fault(index: int) -> str | None:
    """Runs a kernel and says why it failed, if it did. torch also counts a GPU that is too old or has no driver."""
    try:
        torch.ones(1, device=f"cuda:{index}").add(1).item()
    except (RuntimeError, AssertionError) as error:
        return f"torch says: {str(error).strip().splitlines()[0]}"
    return None


@contextmanager
def one_thread(wanted: bool) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off TF32, whose ten-bit products can change a nearest neighbour.

    torch has old flags and new ones for this, and fails where they disagree. A user's program may have set either kind.
    """
    backends: Any = torch.backends
    operators = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul
    precisions = [operator.fp32_precision for operator in operators]
    deterministic = backends.cudnn.deterministic
    # An old flag that cannot be read still has its default.
    products = "highest"
    convolutions = True
    with suppress(RuntimeError):
        products = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolutions = backends.cudnn.allow_tf32

    def set_flags(products: str, convolutions: bool, precisions: list[str], deterministic: bool) -> None:
        torch.set_float32_matmul_precision(products)
        backends.cudnn.allow_tf32 = convolutions
        backends.cudnn.deterministic = deterministic
        for operator, precision in zip(operators, precisions):
            operator.fp32_precision = precision

    set_flags("highest", False, ["ieee"] * len(operators), True)
    try:
        yield
    finally:
        set_flags(products, convolutions, precisions, deterministic)
