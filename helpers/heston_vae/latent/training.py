"""The training loop that every architecture shares."""

import json
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from heston_vae.core.checks import Array
from heston_vae.core.device import NO_CARD, failure, has_driver
from heston_vae.core.fingerprint import fingerprint
from heston_vae.core.progress import note, track
from heston_vae.latent.checkpoint import Checkpoint, State
from heston_vae.latent.network import LEAK, Network
from heston_vae.latent.optimiser import Soap

CHECKPOINTS = 200
_THREAD_COUNTS = threading.RLock()
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "leaky_relu": lambda x: functional.leaky_relu(x, LEAK),
    "identity": lambda x: x,
}


@dataclass(frozen=True)
class Problem:
    """Loss per surface = miss' metric miss + floor + kl_weight × KL summed over the latents,

    where miss = decoder(z) - target and z is drawn around encoder(input).
    """

    inputs: Array  # (surfaces, features)
    targets: Array  # (surfaces, outputs)
    metric: Array  # (surfaces, outputs, outputs), or one matrix for all
    floor: Array  # (surfaces,): the error that no output can remove
    kl_weight: float
    held_out: int = 0  # this many surfaces, at the end, pick the checkpoint and are not trained on


@dataclass(frozen=True)
class Recipe:
    encoder: tuple[tuple[int, str], ...]  # hidden layers: width and activation
    decoder: tuple[tuple[int, str], ...]
    steps: int
    batch: int
    rate: float
    skip: bool = False
    decay: float = 0.0  # of the weights, except the skip path's: it pulls towards a linear network
    dtype: torch.dtype = torch.float32
    # The KL weight starts this many times larger, so that the codes spread out like the prior first.
    warm_kl: float = 1.0


class Options(NamedTuple):
    """The caller's choices: see `train`."""

    seed: int
    latent_dims: int
    beta: float
    steps: int | None
    device: str
    progress: bool


class Trained(NamedTuple):
    encoder: Network  # gives the latent means, then their log-variances
    decoder: Network
    history: dict[str, Array]  # step, error, kl and loss at each checkpoint
    interrupted: bool


def initial_network(
    inputs: int,
    hidden: tuple[tuple[int, str], ...],
    outputs: int,
    skip: bool,
    rng: np.random.Generator,
) -> Network:
    widths = [inputs, *(width for width, _ in hidden), outputs]
    layers = [rng.normal(size=(a + 1, b)) / math.sqrt(a + 1) for a, b in pairwise(widths)]
    layers[-1] *= 0.1
    activations = (*(name for _, name in hidden), "identity")
    # Inputs and outputs are principal components, so with the skip path training starts from PCA.
    return Network(tuple(layers), activations, np.eye(inputs, outputs) if skip else None)


class TorchNetwork:
    """A `Network` as tensors."""

    def __init__(self, network: Network, like: Tensor) -> None:
        self.activations, self.skip = network.activations, network.skip is not None
        arrays = [*network.layers, *([network.skip] if self.skip else [])]
        self.weights = [like.new_tensor(array) for array in arrays]

    def __call__(self, inputs: Tensor) -> Tensor:
        x = inputs
        for layer, name in zip(self.weights, self.activations, strict=False):
            weight, bias = layer.split(len(layer) - 1)
            x = _ACTIVATIONS[name](torch.addmm(bias, x, weight))
        return torch.addmm(x, inputs, self.weights[-1]) if self.skip else x

    def snapshot(self) -> Network:
        arrays = [np.array(weight.detach().cpu().numpy(), float) for weight in self.weights]
        skip = arrays.pop() if self.skip else None
        return Network(tuple(arrays), self.activations, skip)


@cache
def torch_problem() -> str:
    """What stops torch from training on a GPU here; "" if nothing does."""
    if not torch.cuda.is_available():
        advice = "install the driver and a CUDA build of torch (see pytorch.org)"
        cause = f"torch {torch.__version__} cannot use the card" if has_driver() else NO_CARD
        return f"{cause}: {advice}"
    try:  # a build of torch has kernels for only some cards
        matrix = torch.eye(2, device="cuda")
        torch.linalg.eigh(matrix @ matrix)[0].cpu()
    except Exception as error:
        return f"torch's trial launch failed ({failure(error)})"
    return ""


@contextmanager
def one_thread() -> Iterator[None]:
    """Products this small gain nothing from threads, and one thread makes a seed repeatable.

    The counts belong to the whole process, so callers take turns, or one would restore another's.
    """
    with _THREAD_COUNTS, threadpool_limits(1, "blas"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def optimise(problem: Problem, recipe: Recipe, options: Options, checkpoint: Checkpoint) -> Trained:
    """Train a VAE and return its best weights, also when interrupted."""
    rng = np.random.default_rng(options.seed)
    latent_dims, steps = options.latent_dims, options.steps or recipe.steps
    inputs, targets, metric, floor = (
        torch.tensor(array, dtype=recipe.dtype, device=options.device)
        for array in (problem.inputs, problem.targets, problem.metric, problem.floor)
    )
    first = initial_network(inputs.shape[1], recipe.encoder, 2 * latent_dims, recipe.skip, rng)
    first.layers[-1][-1, latent_dims:] = -6.0  # narrow posteriors, so no latent dies at the start
    if first.skip is not None:
        first.skip[:, latent_dims:] = 0.0
    last = initial_network(latent_dims, recipe.decoder, targets.shape[1], recipe.skip, rng)
    encoder, decoder = TorchNetwork(first, inputs), TorchNetwork(last, inputs)
    weights = [weight.requires_grad_() for weight in encoder.weights + decoder.weights]
    optimisers = [Soap(weight) for weight in weights]
    decays = [
        recipe.decay * (n < len(net.activations))
        for net in (encoder, decoder)
        for n in range(len(net.weights))
    ]

    def terms(rows: Tensor, noise: Array) -> tuple[Tensor, Tensor]:
        mean, log_variance = encoder(inputs[rows]).chunk(2, dim=1)  # (batch, latents) each
        spread = (0.5 * log_variance).exp()
        miss = decoder(mean + spread * inputs.new_tensor(noise)) - targets[rows]  # (batch, outputs)
        pull = miss @ metric if metric.ndim == 2 else (miss[:, None] @ metric[rows])[:, 0]
        error = (pull * miss).sum(dim=1) + floor[rows]
        kl = 0.5 * (mean.square() + spread.square() - 1 - log_variance).sum(dim=1)
        return error.mean(), kl.mean()

    # Checkpoints are judged on the same draws each time, so that luck does not pick the best.
    trained_on = len(inputs) - problem.held_out
    judges = torch.arange(trained_on if problem.held_out else 0, len(inputs))
    judges = judges.repeat(math.ceil(2048 / len(judges)))
    judge_noise = rng.normal(size=(len(judges), latent_dims))
    history: list[tuple[int, float, float, float]] = []
    best, lowest, interrupted = (first, last), math.inf, False

    def snapshot() -> State:
        tensors = (tensor for optimiser in optimisers for tensor in optimiser.tensors)
        state = {f"tensor.{n}": t.numpy(force=True).copy() for n, t in enumerate(tensors)}
        state |= best[0].arrays("encoder") | best[1].arrays("decoder")
        draws = np.array(json.dumps(rng.bit_generator.state))
        return state | {"history": np.array(history), "draws": draws}

    key = fingerprint([optimise, problem, recipe, options._replace(progress=False)])
    state, taken = checkpoint.load(key), 0
    if state:
        history = [tuple(row) for row in state["history"].tolist()]
        best = Network.from_arrays(state, "encoder"), Network.from_arrays(state, "decoder")
        taken, lowest = int(history[-1][0]), min(row[-1] for row in history)
        rng.bit_generator.state = json.loads(str(state["draws"]))
        for n, tensor in enumerate(t for optimiser in optimisers for t in optimiser.tensors):
            tensor.data.copy_(torch.as_tensor(state[f"tensor.{n}"]))
        for optimiser in optimisers:
            optimiser.steps = taken
        note(f"Going on from step {taken:,} of {steps:,}, where this training was stopped")
    try:
        for step in track(range(taken + 1, steps + 1), steps - taken, "Training", options.progress):
            done = step / steps
            rows = torch.as_tensor(rng.choice(trained_on, min(recipe.batch, trained_on), False))
            error, kl = terms(rows, rng.normal(size=(len(rows), latent_dims)))
            loss = error + problem.kl_weight * recipe.warm_kl ** max(1 - done / 0.7, 0) * kl
            # The log keeps gradients on one scale while the loss falls by orders of magnitude.
            gradients = torch.autograd.grad(loss.log(), weights)
            rate = recipe.rate * min(step / 100, 1) * (1.001 - done) ** 1.5
            for optimiser, gradient, decay in zip(optimisers, gradients, decays, strict=True):
                optimiser.step(gradient, rate, decay)
            if (steps - step) % max(steps // CHECKPOINTS, 10) == 0:
                with torch.no_grad():
                    judged, divergence = map(float, terms(judges, judge_noise))
                history.append((step, judged, divergence, judged + problem.kl_weight * divergence))
                if history[-1][-1] < lowest:
                    best, lowest = (encoder.snapshot(), decoder.snapshot()), history[-1][-1]
                state = snapshot()
    except KeyboardInterrupt:
        if not state:
            raise
        checkpoint.keep(key, state)
        interrupted = True
    columns = zip(("step", "error", "kl", "loss"), np.array(history).T, strict=True)
    return Trained(*best, dict(columns), interrupted)
