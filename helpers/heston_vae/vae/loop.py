"""The training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict

import torch
from torch import Tensor
from torch.optim import Optimizer

from heston_vae.core import checks
from heston_vae.core.progress import track
from heston_vae.vae.loss import Batch, kl_divergence
from heston_vae.vae.network import VAE
from heston_vae.vae.soap import Soap, default_optimiser

CHECKPOINTS = 200
VALIDATION_DRAWS = 2048
WARM_UP_STEPS = 100
KL_SETTLES_AT = 0.7  # of the training


class TrainingData(NamedTuple):
    """A surface's squared error is miss' metric miss + floor, where miss = output - target."""

    inputs: Tensor  # (surfaces, inputs)
    targets: Tensor  # (surfaces, outputs)
    metric: Tensor  # (surfaces, outputs, outputs), or one matrix for all
    floor: Tensor  # (surfaces,): the error that no output can remove
    training: int  # this many rows, from the first, are trained on
    validation_rows: range  # these pick the best weights

    def error(self, rows: Tensor, outputs: Tensor) -> Tensor:
        miss, metric = outputs - self.targets[rows], self.metric
        weighted = miss @ metric if metric.ndim == 2 else (miss[:, None] @ metric[rows])[:, 0]
        return (weighted * miss).sum(dim=1) + self.floor[rows]


@dataclass(frozen=True)
class TrainingConfig:
    """First the caller's choices (see `train`), then what an architecture adds."""

    seed: int
    latent_dims: int
    beta: float
    steps: int  # 0 until the architecture has set its own
    device: str
    progress: bool
    network: Callable[[int, int, int], VAE] | None
    loss: Callable[[Batch], Tensor]
    optimiser: Callable[[list[torch.nn.Parameter]], Optimizer] | None
    batch_size: int = 256
    rate: float = 0.008
    weight_decay: float = 0.0
    kl_weight: float = 1.0  # at beta 1
    warm_kl: float = 1.0  # it starts this many times larger, so that the codes spread out first

    def completed(
        self, network: Callable[[int, int, int], VAE], steps: int, **more: Any
    ) -> "TrainingConfig":
        """With an architecture's settings, where the caller has left them open."""
        return replace(self, network=self.network or network, steps=self.steps or steps, **more)


class State(TypedDict):
    """All that training needs to go on from a checkpoint."""

    weights: dict[str, Tensor]
    best_weights: dict[str, Tensor]
    optimiser: dict[str, Any]
    history: list[list[float]]  # step, error, KL and loss on the validation rows


def checkpoints(
    network: VAE, data: TrainingData, config: TrainingConfig, state: State | None = None
) -> Iterator[State]:
    """Train `network` in place, from the start or from `state`."""
    optimiser: Optimizer | Soap
    if config.optimiser:
        optimiser = config.optimiser(list(network.parameters()))
        checks.instance("what optimiser returns", optimiser, Optimizer)
    else:
        optimiser = default_optimiser(network, config.rate, config.weight_decay)
    peak_rates = [group["lr"] for group in optimiser.param_groups]

    def draw_noise(rows: Tensor) -> Tensor:
        return torch.randn(len(rows), config.latent_dims).to(data.inputs)

    def forward(rows: Tensor, noise: Tensor, progress: float) -> Batch:
        outputs, z, mean, log_variance = network(data.inputs[rows], noise)
        warmth = config.warm_kl ** max(1 - progress / KL_SETTLES_AT, 0)
        kl, kl_weight = kl_divergence(mean, log_variance), config.beta * config.kl_weight * warmth
        return Batch(data.error(rows, outputs), kl, z, kl_weight, progress)

    def take_step(step: int) -> None:
        rows = torch.randperm(data.training)[: config.batch_size]
        noise, progress = draw_noise(rows), step / config.steps

        def gradients() -> Any:
            network.zero_grad()
            loss = _checked(config.loss(forward(rows, noise, progress)), step)
            # The log keeps gradients on one scale while the loss falls by orders of magnitude.
            loss = loss.log() if loss > 0 else loss
            loss.backward()
            return loss

        schedule = min(step / WARM_UP_STEPS, 1) * (1.001 - progress) ** 1.5
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * schedule
        optimiser.step(gradients)

    # Every checkpoint is judged on the same draws, so that luck does not pick the best.
    repeats = math.ceil(VALIDATION_DRAWS / len(data.validation_rows))
    validation_rows = torch.tensor(data.validation_rows).repeat(repeats)
    validation_noise = draw_noise(validation_rows)

    def checkpoint(step: int, before: State | None) -> State:
        batch = forward(validation_rows, validation_noise, progress=1.0)
        terms = batch.error.mean(), batch.kl.sum(dim=1).mean(), _checked(config.loss(batch), step)
        row, weights = [step, *(term.item() for term in terms)], deepcopy(network.state_dict())
        history = before["history"] if before else []
        is_best = all(row[-1] < earlier[-1] for earlier in history)
        return State(
            weights=weights,
            best_weights=before["best_weights"] if before and not is_best else weights,
            optimiser=deepcopy(optimiser.state_dict()),
            history=[*history, row],
        )

    if state:
        network.load_state_dict(state["weights"])
        optimiser.load_state_dict(deepcopy(state["optimiser"]))
    else:
        network.eval()
        state = checkpoint(0, None)
    taken, interval = int(state["history"][-1][0]), max(config.steps // CHECKPOINTS, 10)
    for step in track(
        range(taken + 1, config.steps + 1), config.steps - taken, "Training", config.progress
    ):
        if step == state["history"][-1][0] + 1:  # seeded anew, so that a resumed run draws the same
            torch.default_generator.manual_seed(hash((config.seed, step)) % 2**63)
            network.train()
        take_step(step)
        if (config.steps - step) % interval == 0:
            network.eval()
            yield (state := checkpoint(step, state))


def _checked(loss: Tensor, step: int) -> Tensor:
    if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
        raise ValueError(
            f"loss must return one number as a tensor with a gradient, got {loss!r:.80}"
        )
    if not math.isfinite(loss.item()):
        raise ValueError(
            f"loss must stay finite, got {loss.item()} at step {step}: try a lower rate"
        )
    return loss
