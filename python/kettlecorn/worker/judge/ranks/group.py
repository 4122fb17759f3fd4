"""Joins a worker to the other ranks, and lets process groups travel among a task's inputs."""

import contextlib
import copyreg
import datetime
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from kettlecorn.worker.judge import instruments
from kettlecorn.worker.judge.ranks import symmetric
from kettlecorn.worker.judge.ranks.hooks import CollectiveHooks

_FOREVER = datetime.timedelta(days=1)  # the executable enforces the time limit
_ENVIRONMENT = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "TORCH_NCCL_ENABLE_MONITORING": "0",  # a rank is stopped between calls
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0",
}

# The members of a subgroup, or None for all; and how many with the same members the task had made before it.
_GroupKey = tuple[tuple[int, ...] | None, int]
_subgroups: dict[_GroupKey, Any] = {}
_new_group = dist.new_group


@dataclass
class Rank:
    index: int
    world_size: int
    placement: str
    folder: str  # that the ranks share

    @property
    def on_gpu(self) -> bool:
        return self.placement != "cpu"

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.index if self.placement == "gpu_per_rank" else 0) if self.on_gpu else _CPU


_CPU = torch.device("cpu")


def _align_timers() -> None:
    """Queued just before the timer starts, so that it starts on every GPU at once."""
    dist.all_reduce(torch.empty(1, device="cuda"))
    instruments.take_launches()


def _pose_as_nccl() -> None:
    def new_group(ranks: Any = None, timeout: Any = None, backend: Any = None, *args: Any, **kwargs: Any) -> Any:
        return _new_group(ranks, _FOREVER, use_local_synchronization=kwargs.get("use_local_synchronization", False))

    vars(dist).update(new_group=new_group, get_backend=lambda group=None: "nccl")


def _finish_on_synchronize(hooks: CollectiveHooks) -> None:
    real = torch.cuda.synchronize

    def synchronize(device: Any = None) -> None:
        hooks.finish_delayed()
        real(device)

    vars(torch.cuda)["synchronize"] = synchronize


def prepare(rank: Rank) -> CollectiveHooks:
    """All that comes before joining, and needs no other rank."""
    os.environ.update(
        _ENVIRONMENT, RANK=str(rank.index), WORLD_SIZE=str(rank.world_size), LOCAL_WORLD_SIZE=str(rank.world_size)
    )
    os.environ.update(LOCAL_RANK=str(rank.index), TMPDIR=rank.folder)  # symmetric memory meets at sockets there
    tempfile.tempdir = os.getcwd()
    if rank.placement == "shared_gpu":
        # NCCL refuses two ranks on one GPU unless it takes them for two machines.
        os.environ.update(NCCL_HOSTID=f"rank{rank.index}", TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES="1", LOCAL_RANK="0")
    copyreg.pickle(dist.ProcessGroup, lambda group: (_find_group, (_key_of(group),)))
    hooks = CollectiveHooks(rank.on_gpu)
    if rank.on_gpu:
        symmetric.watch(hooks.communicating)
        instruments.before_timer.append(_align_timers)
    else:
        symmetric.refuse()
        _pose_as_nccl()
        _finish_on_synchronize(hooks)
    return hooks


def join(rank: Rank) -> None:
    store = dist.FileStore(os.path.join(rank.folder, "store"), rank.world_size)  # type: ignore[attr-defined]
    store.set_timeout(_FOREVER)
    if rank.on_gpu:
        torch.cuda.set_device(rank.device)
    backend, device = ("nccl", rank.device) if rank.on_gpu else ("gloo", None)
    dist.init_process_group(
        backend, store=store, rank=rank.index, world_size=rank.world_size, timeout=_FOREVER, device_id=device
    )


def _key_of(group: Any) -> _GroupKey | None:
    if group is dist.group.WORLD:
        return None
    for key, known in _subgroups.items():
        if known is group:
            return key
    raise TypeError("a process group among the inputs must come from `dist.new_group` inside `get_inputs`")


def _find_group(key: _GroupKey | None) -> Any:
    return dist.group.WORLD if key is None else _subgroups[key]


def _make_groups(keys: list[_GroupKey]) -> None:
    for key in keys:
        if key not in _subgroups:
            _subgroups[key] = _new_group(key[0] and list(key[0]), timeout=_FOREVER)


class Subgroups:
    """The groups that a task makes for its inputs. Unpickling this makes them in the candidate's ranks too."""

    def __init__(self) -> None:
        self._keys: list[_GroupKey] = []

    def __reduce__(self) -> Any:
        return _make_groups, (self._keys,)

    def _new_group(self, ranks: Any = None, *args: Any, **kwargs: Any) -> Any:
        members = None if ranks is None else tuple(sorted(ranks))
        self._keys.append((members, sum(known == members for known, _ in self._keys)))
        _make_groups(self._keys[-1:])
        return _subgroups[self._keys[-1]]

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Each is made once, however often the inputs are drawn."""
        before, vars(dist)["new_group"] = dist.new_group, self._new_group
        try:
            yield
        finally:
            vars(dist)["new_group"] = before
