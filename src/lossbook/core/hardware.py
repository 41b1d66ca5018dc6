"""Which devices and precision this machine offers."""

import cpuinfo
import torch

from lossbook.core.cores import cores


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


def describe(device: torch.device) -> str:
    used = "1 core" if cores() == 1 else f"{cores()} cores"
    name = f"{cpuinfo.get_cpu_info().get('brand_raw', 'CPU')}, {used}"
    if device.type != "cpu":
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{name}, {'native bf16' if native_bf16(device) else 'no native bf16'}"
