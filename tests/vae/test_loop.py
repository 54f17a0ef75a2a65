from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal

import heston_vae as hv
from heston_vae.vae.loop import TrainingConfig, TrainingData, checkpoints
from heston_vae.vae.loss import kl_divergence

CONFIG = TrainingConfig(
    0, 1, 1.0, 1500, "cpu", False, None, hv.elbo, None, rate=0.02, kl_weight=0.5
)


def test_the_kl_is_torchs():
    mean, log_variance = torch.randn(2, 50, generator=torch.Generator().manual_seed(0))
    theirs = torch.distributions.kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1))
    torch.testing.assert_close(kl_divergence(mean, log_variance), theirs)


@pytest.mark.parametrize("optimiser", [None, lambda weights: torch.optim.Adam(weights, lr=0.02)])
def test_a_linear_vae_reaches_probabilistic_pca(optimiser, training_seed):
    """With noise variance kl_weight / 2, the best decoder has length √(eigenvalue - that variance)."""
    torch.manual_seed(training_seed)
    x = torch.randn(512, 3) * torch.tensor([2.0, 0.3, 0.1])
    data = TrainingData(x, x, torch.eye(3), torch.zeros(512), 512, range(512))
    vae = hv.VAE(nn.Linear(3, 2), nn.Linear(1, 3))
    *_, state = checkpoints(vae, data, replace(CONFIG, optimiser=optimiser))
    largest = np.linalg.eigvalsh(np.cov(x.T, ddof=0))[-1]
    assert state["weights"]["decoder.weight"].norm() == pytest.approx(
        (largest - 0.25) ** 0.5, rel=0.03
    )
