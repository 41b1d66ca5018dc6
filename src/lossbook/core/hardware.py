"""Which devices and precision this machine offers, and using them alike."""

import functools
import os
import platform
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import cpuinfo
import numpy as np
import torch
from torch import Tensor, nn

from lossbook.core import cache
from lossbook.core.cores import cores
from lossbook.core.errors import InputError, check_names

CPU = torch.device("cpu")
BATCH = 250  # Images at a time, when a network is only asked about them.
SOURCE = cache.Source("core/hardware.py")
TOLERANCE = 0.02  # Well above the rounding of TF32, which CUDA uses for convolutions.


def devices() -> list[str]:
    """The devices here, best first."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    mps = ["mps"] if torch.backends.mps.is_available() else []
    return (["cuda", *cuda] if torch.cuda.is_available() else []) + mps + ["cpu"]


def resolve(device: str) -> torch.device:
    """`auto` is LOSSBOOK_DEVICE, or else the best device that is seen to work."""
    chosen = os.environ.get("LOSSBOOK_DEVICE") or "auto"
    if device == "auto" and chosen != "auto":
        device = chosen
        if device != "cpu":
            check_names([device], ["auto", *devices()], "LOSSBOOK_DEVICE")
    if device == "cpu":
        return CPU
    return _trusted(devices()[0]) if device == "auto" else _usable(device)


@functools.cache
def _trusted(name: str) -> torch.device:
    """The named device, if a training step there agrees with the CPU. Else the CPU."""
    if name == "cpu":
        return CPU
    try:
        fault = _fault(torch.device(name))
    except Exception as error:  # No kernels, no memory, an operation that is missing, and so on.
        fault = _first_line(error)
    if fault:
        print(f"Using the CPU, as a trial step on {name} failed: {fault}")
        return CPU
    return torch.device(name)


@functools.cache
def _usable(name: str) -> torch.device:
    """A GPU chosen by name need only compute. torch also lists cards that are too old for it."""
    try:
        torch.ones(1, device=name).add(1).cpu()
    except Exception as error:
        raise InputError(
            f"This torch cannot compute on {name}: {_first_line(error)}. Choose the device "
            "'cpu', or install a torch built for this GPU from https://pytorch.org/get-started/."
        ) from None
    return torch.device(name)


def _fault(device: torch.device) -> str:
    """How a step on `device` differs from the CPU's, remembered. An error may pass, so is not."""
    system = _gpu_name(device), platform.platform(), torch.__version__
    entry = cache.entry("devices", system, SOURCE.digest())
    if remembered := cache.load(entry):
        return str(remembered["fault"])
    with seeded(0, CPU):
        found = trial_step(device, memory_format(device))
    with seeded(0, CPU):
        expected = trial_step(CPU, torch.contiguous_format)
    fault = _disagreement(found, expected)
    with suppress(InputError):  # Where the cache is read-only, the next process tries again.
        cache.save(entry, {"fault": fault})
    return fault


@torch.inference_mode(False)  # Which also turns gradients on, whatever the caller is doing.
def trial_step(device: torch.device, layout: torch.memory_format) -> dict[str, Tensor]:
    """The loss, gradients and centres after a step. Draws only from the CPU's generator."""
    # Tanh, as at ReLU's kink a rounding error can change a gradient entirely.
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, bias=False), nn.BatchNorm2d(16), nn.Tanh(),
        nn.Conv2d(16, 16, 3, stride=2, bias=False), nn.BatchNorm2d(16), nn.Tanh(),
        nn.Flatten(), nn.Linear(16 * 4 * 4, 4),
    )  # fmt: skip
    network.to(device, memory_format=layout)  # type: ignore[call-overload]
    images = torch.randn(32, 1, 12, 12).to(device, memory_format=layout)
    labels = torch.randint(4, [32]).to(device)

    features = network(images)
    loss = nn.functional.cross_entropy(features, labels) + features.square().mean()
    centers = features.new_zeros(4, 4).index_add_(0, labels, features.detach())
    names, weights = zip(*network.named_parameters(), strict=True)
    gradients = torch.autograd.grad(loss, weights)

    results = {"the loss": loss, "the update of the centres": centers}
    for name, gradient in zip(names, gradients, strict=True):
        results[f"the gradient of layer {name}"] = gradient
    return {name: value.detach().cpu() for name, value in results.items()}


def _disagreement(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str:
    """The first result that differs by more than rounding, in words. Empty if none does."""
    for name, value in expected.items():
        error = float((found[name] - value).norm() / value.norm())
        if not error < TOLERANCE:  # Also true of NaN.
            return f"{name} is {error:.0%} away from the CPU's"
    return ""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _gpu_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def native_bf16(device: torch.device) -> bool:
    """Whether bf16 is done in hardware. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if hasattr(torch.cpu, "get_capabilities"):
        return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # Older releases of torch have no public way to ask.
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is quickest, but on MPS it gives wrong BatchNorm gradients (pytorch#175189)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed Python, numpy, and torch on the CPU and on `device`. Put them all back afterwards.

    All threads share them. `torch.manual_seed` would reach every GPU as well.
    """
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type), ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


@torch.no_grad()
def outputs(network: nn.Module, inputs: Tensor) -> Tensor:
    """A network's outputs in evaluation mode, on its own device. It keeps the mode that it had."""
    device = next(network.parameters(), inputs).device
    modes = {module: module.training for module in network.modules()}
    network.eval()
    found = torch.cat([network(batch.to(device)) for batch in inputs.split(BATCH)])
    for module, training in modes.items():
        module.training = training
    return found


def describe(device: torch.device) -> str:
    used = "1 core" if cores() == 1 else f"{cores()} cores"
    name = f"{cpuinfo.get_cpu_info().get('brand_raw', 'CPU')}, {used}"
    if device.type != "cpu":
        name = _gpu_name(device)
    return f"{name}, {'native bf16' if native_bf16(device) else 'no native bf16'}"
