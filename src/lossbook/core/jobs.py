"""Training many configs: the book's losses side by side and through the cache, a user's alone."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import torch

from lossbook.core import cache, hardware
from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick, run_jobs


class Trainable(Protocol):
    """What training asks of a config."""

    @property
    def seed(self) -> int: ...

    @property
    def cacheable(self) -> bool: ...


AnyConfig = TypeVar("AnyConfig", bound=Trainable)


@dataclasses.dataclass(frozen=True)
class Jobs(Generic[AnyConfig]):
    """What an experiment says about each of its configs."""

    run: Callable[[AnyConfig, Tick], Arrays]
    steps: Callable[[AnyConfig], int]
    place: Callable[[AnyConfig], tuple[torch.device, int]]  # The device and the threads.
    entry: Callable[[AnyConfig], Path]  # In the cache.

    def results(self, configs: Sequence[AnyConfig], cached: bool) -> list[Arrays]:
        """The arrays of each config, in order."""
        ours = self._side_by_side([config for config in configs if config.cacheable], cached)
        return [ours[config] if config.cacheable else self._alone(config) for config in configs]

    def _side_by_side(self, configs: list[AnyConfig], cached: bool) -> dict[AnyConfig, Arrays]:
        results = cache.Results(configs, self.entry if cached else None)

        def work(config: AnyConfig, tick: Tick) -> None:
            results.compute([config], lambda _: [self.run(config, tick)])

        for device, threads in set(map(self.place, results.missing)):
            here = [config for config in results.missing if self.place(config) == (device, threads)]
            run_jobs(work, here, sum(map(self.steps, here)), threads, device)
        return results.found

    def _alone(self, config: AnyConfig) -> Arrays:
        """A user's loss may draw from torch's global generator, which threads share."""
        device, threads = self.place(config)

        def work(config: AnyConfig, tick: Tick) -> Arrays:
            with hardware.seeded(config.seed, device):
                return self.run(config, tick)

        [arrays] = run_jobs(work, [config], self.steps(config), threads, device)
        return arrays
