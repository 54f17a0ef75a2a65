"""Baselines for tomorrow's vols. Each takes the daily changes of log vols on a grid, (days, points), and
gives draws of the next."""

import warnings

import numpy as np
import torch
from arch import arch_model
from scipy.signal import lfilter
from torch import nn

DECAY, COMPONENTS, LAGS = 0.94, 3, 3


def moving_variance(changes, decay=DECAY):
    """Before each day, and after the last."""
    first = np.mean(changes[:30] ** 2, axis=0, keepdims=True)
    later = lfilter([1 - decay], [1, -decay], changes**2, axis=0, zi=decay * first)[0]
    return np.vstack([first, later]) + 1e-16


def historical(_):
    return lambda changes: changes[-250:]


def filtered(_):
    def draws(changes):
        scales = np.sqrt(moving_variance(changes))
        return changes / scales[:-1] * scales[-1]

    return draws


def _components(changes):
    return np.linalg.svd(changes, full_matrices=False)[2][:COMPONENTS]


def pca_garch(learnt_from):
    """A GARCH(1, 1) for each of three components; what they leave is drawn as it was."""
    loadings = _components(learnt_from)
    units = np.std(learnt_from @ loadings.T, axis=0)
    with warnings.catch_warnings(action="ignore"):
        fitted = [
            arch_model(one, mean="Zero").fit(disp="off").params
            for one in (learnt_from @ loadings.T / units).T
        ]

    def draws(changes):
        factors = changes @ loadings.T
        variances = [
            np.append(1, lfilter([1], [1, -beta], omega + alpha * one**2, zi=[beta])[0])
            for one, (omega, alpha, beta) in zip((factors / units).T, fitted, strict=True)
        ]
        scales = np.sqrt(variances).T
        return changes + (factors / scales[:-1] * scales[-1] - factors) @ loadings

    return draws


def _features(changes, loadings):
    """Known after each day: the components' last changes over their scale, and their fast and slow scales."""
    factors = changes @ loadings.T
    slow, fast = (np.sqrt(moving_variance(factors, decay)) for decay in (DECAY, 0.8))
    padded = np.vstack([np.zeros((LAGS, COMPONENTS)), factors])
    lags = [padded[n : n + len(slow)] / slow for n in range(LAGS)]
    return torch.tensor(np.hstack([*lags, np.log(fast / slow)])), slow


def neural(learnt_from):
    """Filtered simulation, with each component's drift and scale corrected by a small network.

    It starts from no correction, and stops where the last fifth of its days are likeliest.
    """
    loadings, count = _components(learnt_from), len(learnt_from) * 4 // 5
    inputs, scales = _features(learnt_from, loadings)
    targets = torch.tensor(learnt_from @ loadings.T / scales[:-1])
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], 32), nn.SiLU(), nn.Linear(32, 2 * COMPONENTS)
    ).double()
    for weights in network[-1].parameters():
        nn.init.zeros_(weights)
    optimiser, best = (
        torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1),
        (np.inf, None),
    )
    for _ in range(200):
        mean, log_scale = network(inputs[:-1]).chunk(2, dim=1)
        losses = -torch.distributions.StudentT(5, mean, 0.8 * log_scale.exp()).log_prob(targets)
        if losses[count:].mean().item() < best[0]:
            best = (
                losses[count:].mean().item(),
                {k: w.clone() for k, w in network.state_dict().items()},
            )
        optimiser.zero_grad()
        losses[:count].mean().backward()
        optimiser.step()
    network.load_state_dict(best[1])

    def draws(changes):
        inputs, scales = _features(changes, loadings)
        mean, log_scale = np.split(network(inputs).numpy(force=True), 2, axis=1)
        plain = changes @ loadings.T / scales[:-1]
        corrected = mean[-1] + (plain - mean[:-1]) * np.exp(log_scale[-1] - log_scale[:-1])
        return filtered(None)(changes) + (corrected - plain) * scales[-1] @ loadings

    return draws
