"""No GPU is needed: the CPU plays one, well or badly."""

import threading

import pytest
import torch

from lossbook.core import hardware, runner
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.runner import run_jobs
from lossbook.mnist import unseen

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nMore advice"


def new_process():
    hardware._trusted.cache_clear()
    hardware._usable.cache_clear()


@pytest.fixture
def gpu(monkeypatch, empty_cache):
    """A faked MPS device. It calls `gpu.quirk(patch)` before a step, and counts `gpu.steps`."""
    real_step = hardware.trial_step

    def step(device, layout):
        with monkeypatch.context() as patch:
            if device.type == "mps":
                step.steps += 1
                step.quirk(patch)
            return real_step(hardware.CPU, torch.channels_last if device.type == "mps" else layout)

    step.steps, step.quirk = 0, lambda patch: None
    monkeypatch.setattr(hardware, "trial_step", step)
    monkeypatch.setattr(hardware, "devices", lambda: ["mps", "cpu"])
    monkeypatch.delenv("LOSSBOOK_DEVICE", raising=False)
    new_process()
    yield step
    new_process()


def after(name, change):
    """A quirk that passes every output of a function of torch through `change`."""
    real = getattr(torch.nn.functional, name)
    return lambda patch: patch.setattr(
        torch.nn.functional, name, lambda *given, **named: change(real(*given, **named))
    )


def scrambled_gradient(output):
    output.register_hook(lambda gradient: gradient.transpose(2, 3))
    return output


def no_kernel(*given, **named):
    raise RuntimeError(NO_KERNEL)


def test_auto_takes_a_gpu_that_agrees_but_for_rounding_and_remembers(gpu, capsys):
    gpu.quirk = after("conv2d", lambda output: output.half().float())  # As many bits as TF32.
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert hardware.resolve("auto").type == "mps"
    new_process()
    assert hardware.resolve("auto").type == "mps"
    assert gpu.steps == 1
    assert capsys.readouterr().out == ""
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("quirk", "reason", "steps"),
    [
        (after("batch_norm", scrambled_gradient), "the gradient of layer 0.weight is", 1),
        (after("conv2d", lambda output: output * torch.nan), "the loss is nan", 1),
        (after("conv2d", no_kernel), "no kernel image", 2),  # An error may pass, so is tried again.
    ],
)
def test_auto_leaves_a_faulty_gpu_and_says_why_once(quirk, reason, steps, gpu, capsys):
    gpu.quirk = quirk
    for _ in range(2):
        assert hardware.resolve("auto") == hardware.resolve("auto") == hardware.CPU
        [line] = capsys.readouterr().out.splitlines()
        assert line.startswith("Using the CPU")
        assert reason in line
        new_process()
    assert gpu.steps == steps


def test_another_torch_is_tried_again(gpu, monkeypatch):
    hardware.resolve("auto")
    new_process()
    monkeypatch.setattr(torch, "__version__", "99")
    hardware.resolve("auto")
    assert gpu.steps == 2


def test_lossbook_device_is_what_auto_means(gpu, monkeypatch):
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    for chosen, given, expected in [("cpu", "auto", "cpu"), ("mps", "auto", "mps"),
                                    ("cpu", "mps", "mps"), ("mps", "cpu", "cpu")]:  # fmt: skip
        monkeypatch.setenv("LOSSBOOK_DEVICE", chosen)
        assert hardware.resolve(given).type == expected
    assert gpu.steps == 0
    for chosen in ("gpu", "cuda:7", "CPU "):
        monkeypatch.setenv("LOSSBOOK_DEVICE", chosen)
        with pytest.raises(InputError, match=f"LOSSBOOK_DEVICE '{chosen}'.*auto, mps, cpu"):
            hardware.resolve("auto")


def test_a_named_card_with_no_kernels_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(InputError, match="on cuda: CUDA error: no kernel.*device. Choose"):
        hardware.resolve("cuda")


def test_the_cpu_leaves_cuda_alone(monkeypatch):
    for name in ["is_available", "device_count", "get_rng_state", "manual_seed_all", "_lazy_init"]:
        monkeypatch.setattr(torch.cuda, name, no_kernel)
    monkeypatch.setenv("LOSSBOOK_DEVICE", "cpu")
    device = hardware.resolve("auto")

    def work(seed, tick):
        assert not torch.are_deterministic_algorithms_enabled()
        with hardware.seeded(seed, device):
            return torch.rand(1).item()

    state = torch.get_rng_state()
    first, second, third = run_jobs(work, [1, 1, 2], 0, cores(), device)
    assert first == second != third
    assert torch.equal(state, torch.get_rng_state())


def test_an_odd_job_starts_with_the_first_ones_and_results_keep_their_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    together = threading.Barrier(3, timeout=20)

    def work(job, tick):
        if job < 3:
            together.wait()
        return job

    assert run_jobs(work, range(5), 0, threads=1) == [0, 1, 2, 3, 4]


def test_cuda_sums_in_order_only_while_we_train(monkeypatch):
    switched = []
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda on, **_: switched.append(on))
    assert run_jobs(lambda job, tick: list(switched), [0], 0, 1, torch.device("cuda")) == [[True]]
    assert switched == [True, False]


def test_mps_avoids_channels_last():
    layouts = [hardware.memory_format(torch.device(name)) for name in ("cpu", "cuda", "mps")]
    assert layouts == [torch.channels_last, torch.channels_last, torch.contiguous_format]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("4,2", 4), (" 3 ", 3), ("", 7), ("0", 7), ("-1", 7), ("two", 7), ("1.5", 7), ("²", 7)],
)
def test_omp_num_threads(value, expected, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda only_physical_cores: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert cores() == expected


def test_bf16_is_asked_of_the_card_that_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: (7 + card.index, 0))
    assert [hardware.native_bf16(torch.device("cuda", n)) for n in (0, 1)] == [False, True]


def test_a_gpu_takes_one_run_at_a_time(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(hardware, "resolve", lambda name: torch.device("mps"))
    workers = []
    monkeypatch.setattr(
        runner, "run_jobs", lambda *given: workers.append(cores() // given[3]) or 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        unseen.train_all([unseen.Config(dataset="mnist")], cached=False)
    assert workers == [1]
