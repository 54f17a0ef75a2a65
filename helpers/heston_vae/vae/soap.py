"""SOAP: Adam in the eigenbasis of each layer's gradient covariance (Vyas and others, 2024).

Surfaces vary thousands of times more in some directions than in others. Adam alone, which scales
each weight by itself, crawls along the weak ones; docs/benchmarks.md compares the two.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW

MOMENTUM, MEMORY = 0.95, 0.99  # the paper's
REFRESH = 40  # steps between eigendecompositions, after a few early ones
WIDEST = 1024  # past this, a layer's eigendecomposition would cost more than its training


def default_optimiser(network: nn.Module, rate: float, weight_decay: float) -> "Soap | AdamW":
    """Shortcuts do not decay, so decay pulls towards a linear network."""
    trained = {name: w for name, w in network.named_parameters() if w.requires_grad}
    is_wide = max(max(_as_matrix(weights).shape) for weights in trained.values()) > WIDEST
    shortcuts = [trained.pop(name) for name in list(trained) if name.endswith(".skip")]
    groups: list[dict[str, Any]] = [
        {"params": list(trained.values()), "lr": rate, "weight_decay": weight_decay},
        {"params": shortcuts, "lr": rate, "weight_decay": 0.0},
    ]
    return AdamW(groups) if is_wide else Soap(groups)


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


class Soap:
    """It acts as a torch optimiser without being one, since their base class takes a second to load."""

    def __init__(self, param_groups: list[dict[str, Any]]) -> None:
        self.param_groups = param_groups
        self.layers = [
            (layer, group) for group in param_groups for layer in _layers(group["params"])
        ]
        self.states: list[dict[str, Any]] = [{} for _ in self.layers]

    def state_dict(self) -> dict[str, Any]:
        return {"states": self.states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.states = state["states"]

    def step(self, find_gradients: Callable[[], object]) -> None:
        find_gradients()
        with torch.no_grad():
            for (layer, group), state in zip(self.layers, self.states, strict=True):
                gradients = [_as_matrix(0 * w if w.grad is None else w.grad) for w in layer]
                direction = _direction(state, torch.cat(gradients, dim=1))
                moves = direction.split([gradient.shape[1] for gradient in gradients], dim=1)
                for weights, move in zip(layer, moves, strict=True):
                    if group["weight_decay"]:
                        weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(move.reshape(weights.shape), alpha=group["lr"])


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
