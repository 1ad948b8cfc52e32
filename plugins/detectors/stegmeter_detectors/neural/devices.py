"""Where a network computes, and what the user is told when it cannot."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from stegmeter import SettingError, TrainingError

# Only CUDA has an exception of its own for this.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


def find_device(name: str) -> torch.device:
    """Return the device of this name, once it is known to work. "auto" is a GPU if there is one."""
    if name == "auto":
        name = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    try:
        # A tensor names its device in full, so that "cuda" and "cuda:0" come out the same.
        probe = torch.ones(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise SettingError(f"device {name!r} is not available ({reason}); try device=auto or device=cpu") from None
    return probe.device


def uses_half_precision(device: torch.device) -> bool:
    """Return whether training mixes in float16. Processors emulate it, many times slower than float32."""
    return device.type == "cuda"


def bfloat16_where_faster(device: torch.device) -> AbstractContextManager[object]:
    """Mix in bfloat16 on a processor that has it. Its eight bits suit residuals, but would erase changes in pixels."""
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.autocast("cpu", torch.bfloat16)
    return nullcontext()


@contextmanager
def computing(device: torch.device) -> Iterator[None]:
    """Set PyTorch up for a piece of arithmetic, and leave the caller's settings and generators as they were."""
    threads = torch.get_num_threads()
    # Sums depend on how they are shared among threads, and a result must not depend on the number of cores.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        own_generators = torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)
        with own_generators, _true_float32(device):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def _true_float32(device: torch.device) -> AbstractContextManager[object]:
    """cuDNN would round a convolution's float32 inputs to eleven bits, which blurs the changes in pixels."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()


@contextmanager
def memory_advice(name: str, device: torch.device) -> Iterator[None]:
    """Turn a failed allocation into one line."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        raise TrainingError(
            f"{name} ran out of memory on {device}; free some and run again to resume from the checkpoint, "
            "or lower detector.batch or detector.crop"
        ) from None
