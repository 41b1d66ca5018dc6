"""Which devices and precision this machine offers."""

from collections.abc import Iterator
from contextlib import contextmanager

import cpuinfo
import torch

from lossbook.core.cores import cores

CPU = torch.device("cpu")


def devices() -> list[str]:
    """The devices here, best first."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    mps = ["mps"] if torch.backends.mps.is_available() else []
    return (["cuda", *cuda] if torch.cuda.is_available() else []) + mps + ["cpu"]


def resolve(device: str) -> torch.device:
    return torch.device(devices()[0] if device == "auto" else device)


def native_bf16(device: torch.device) -> bool:
    """Whether bf16 is done in hardware. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is quickest, but on MPS it gives wrong BatchNorm gradients (pytorch#175189)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of the CPU and of `device`, and put them back afterwards.

    All threads share them. `torch.manual_seed` would reach every GPU as well.
    """
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


def describe(device: torch.device) -> str:
    used = "1 core" if cores() == 1 else f"{cores()} cores"
    name = f"{cpuinfo.get_cpu_info().get('brand_raw', 'CPU')}, {used}"
    if device.type != "cpu":
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{name}, {'native bf16' if native_bf16(device) else 'no native bf16'}"
