"""SOAP: Adam in the eigenbasis of each layer's gradient covariance (Vyas and others, 2024).

Surfaces vary thousands of times more in some directions than in others. Adam alone, which scales
each weight by itself, crawls along the weak ones; docs/benchmarks.md compares the two.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.optimizer import ParamsT

MOMENTUM, MEMORY = 0.95, 0.99  # the paper's
REFRESH = 40  # steps between eigendecompositions, after a few early ones
WIDEST = 1024  # past this, a layer's eigendecomposition would cost more than its training


def default_optimiser(network: nn.Module, rate: float, weight_decay: float) -> Optimizer:
    """Shortcuts do not decay, so decay pulls towards a linear network."""
    named = [
        (name, weights) for name, weights in network.named_parameters() if weights.requires_grad
    ]
    groups: list[dict[str, Any]] = [
        {
            "params": [w for name, w in named if not name.endswith(".skip")],
            "weight_decay": weight_decay,
        },
        {"params": [w for name, w in named if name.endswith(".skip")], "weight_decay": 0.0},
    ]
    widest = max(max(_as_matrix(weights).shape) for _, weights in named)
    return Soap(groups, rate) if widest <= WIDEST else AdamW(groups, rate / 4)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.reshape(weights.shape[0] if weights.ndim else 1, -1)


def _layers(parameters: list[Tensor]) -> Iterator[list[Tensor]]:
    """Each weight with the bias that follows it: the two are preconditioned as one matrix."""
    layer: list[Tensor] = []
    for weights in parameters:
        if layer and weights.shape != layer[0].shape[:1]:
            yield layer
            layer = []
        layer.append(weights)
    yield from [layer] if layer else []


class Soap(Optimizer):
    def __init__(self, parameters: ParamsT, lr: float = 0.008, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for layer in _layers([w for w in group["params"] if w.grad is not None]):
                    gradients = [
                        _as_matrix(weights.grad) for weights in layer if weights.grad is not None
                    ]
                    direction = _direction(self.state[layer[0]], torch.cat(gradients, dim=1))
                    moves = direction.split([gradient.shape[1] for gradient in gradients], dim=1)
                    for weights, move in zip(layer, moves, strict=True):
                        if group["weight_decay"]:
                            weights.mul_(1 - group["lr"] * group["weight_decay"])
                        weights.sub_(move.reshape(weights.shape), alpha=group["lr"])
        return loss


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    """Adam's direction, found in the rotated basis and turned back."""
    if not state:
        state["covariances"] = [gradient.new_zeros(n, n) for n in gradient.shape]
        state["bases"] = [torch.eye(n).to(gradient) for n in gradient.shape]
        state |= {
            "steps": 0,
            "mean": torch.zeros_like(gradient),
            "square": torch.zeros_like(gradient),
        }
    state["covariances"][0].addmm_(gradient, gradient.T, beta=MEMORY)
    state["covariances"][1].addmm_(gradient.T, gradient, beta=MEMORY)
    if state["steps"] % REFRESH == 0 or state["steps"] in (2, 5, 10, 20):
        _refresh(state)
    state["steps"] += 1
    left, right = state["bases"]
    rotated = left.T @ gradient @ right
    mean = state["mean"].lerp_(rotated, 1 - MOMENTUM)
    square = state["square"].lerp_(rotated * rotated, 1 - MEMORY)
    unbias = (1 - MEMORY ** state["steps"]) ** 0.5 / (1 - MOMENTUM ** state["steps"])
    return left @ (mean / square.sqrt().add_(1e-12)).mul_(unbias) @ right.T


def _refresh(state: dict[str, Any]) -> None:
    """Move to new eigenbases, carrying Adam's moments along."""
    bases = [torch.linalg.eigh(c.double())[1].to(c).contiguous() for c in state["covariances"]]
    left, right = (old.T @ new for old, new in zip(state["bases"], bases, strict=True))
    state["mean"] = left.T @ state["mean"] @ right
    state["square"] = left.T.square() @ state["square"] @ right.square()
    state["bases"] = bases
