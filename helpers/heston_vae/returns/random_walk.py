"""The Gaussian random walk, as a torch distribution."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Distribution, Normal, constraints

from heston_vae.core import checks

MAX_LENGTH = 10_000_000


class GaussianRandomWalk(Distribution):
    """`length` values: a zero, then the running sum of N(0, step_size²) steps.

    The batch shape is that of `step_size`. A path that does not start at zero has density zero.

    >>> walk = GaussianRandomWalk(5, torch.tensor([0.1, 1.0]))
    >>> paths = walk.rsample((3,))
    >>> tuple(paths.shape), tuple(walk.log_prob(paths).shape)
    ((3, 2, 5), (3, 2))
    """

    arg_constraints = {"step_size": constraints.positive}  # noqa: RUF012
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self, length: int, step_size: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.length = checks.whole("length", length, 1, MAX_LENGTH)
        if not (isinstance(step_size, Tensor) and step_size.is_floating_point()):
            step_size = torch.tensor(checks.positive("step_size", step_size))
        self.step_size = step_size
        super().__init__(self.step_size.shape, torch.Size([self.length]), validate_args)
        self._step = Normal(0.0, self.step_size[..., None], validate_args=False)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> "GaussianRandomWalk":
        return GaussianRandomWalk(
            self.length, self.step_size.expand(batch_shape), self._validate_args
        )

    @property
    def mean(self) -> Tensor:
        return torch.zeros_like(self.variance)

    @property
    def variance(self) -> Tensor:
        return self._step.variance * torch.arange(self.length).to(self.step_size)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        steps = self._step.expand((*self.batch_shape, self.length - 1)).rsample(sample_shape)
        return torch.nn.functional.pad(steps.cumsum(dim=-1), (1, 0))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        total = self._step.log_prob(value.diff(dim=-1)).sum(dim=-1)
        return total.where(value[..., 0] == 0, -torch.inf)
