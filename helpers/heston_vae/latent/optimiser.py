"""SOAP: Adam in the eigenbasis of each layer's gradient covariance (Vyas and others, 2024).

Surfaces vary thousands of times more in some directions than in others. Adam alone, which scales
each weight by itself, crawls along the weak ones.
"""

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
REFRESH = 40  # steps between eigendecompositions


class Soap:
    """The optimiser's state for one weight matrix."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.steps = weight, 0
        self.covariances = [weight.new_zeros(n, n) for n in weight.shape]
        self.bases = [torch.eye(n).to(weight) for n in weight.shape]
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)

    @property
    def tensors(self) -> list[Tensor]:
        """All that a step changes, besides `steps`."""
        return [self.weight, self.mean, self.square, *self.covariances, *self.bases]

    @torch.no_grad()
    def step(self, gradient: Tensor, rate: float, decay: float) -> None:
        self.covariances[0].addmm_(gradient, gradient.T, beta=MEMORY)
        self.covariances[1].addmm_(gradient.T, gradient, beta=MEMORY)
        if self.steps % REFRESH == 0 or self.steps in (2, 5, 10, 20):
            self._refresh()
        self.steps += 1
        left, right = self.bases
        rotated = left.T @ gradient @ right
        self.mean.lerp_(rotated, 1 - MOMENTUM)
        self.square.lerp_(rotated * rotated, 1 - MEMORY)
        unbias = (1 - MEMORY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        direction = self.mean / self.square.sqrt().add_(1e-12)
        self.weight.addmm_(left @ direction, right.T, beta=1 - rate * decay, alpha=-rate * unbias)

    def _refresh(self) -> None:
        """Move to new eigenbases, carrying Adam's moments along."""
        bases = [torch.linalg.eigh(c.double())[1].to(c).contiguous() for c in self.covariances]
        left, right = (old.T @ new for old, new in zip(self.bases, bases, strict=True))
        self.mean = left.T @ self.mean @ right
        self.square = left.T.square() @ self.square @ right.square()
        self.bases = bases
