"""The Monte Carlo as the article describes it: a float64 PyTorch loop with two draws a step."""

import numpy as np
import torch


def plain_prices(params, grid, paths, device="cpu"):
    """Out-of-the-money prices, as (days, strikes)."""
    options, dt = {"dtype": torch.float64, "device": device}, 1 / 365
    variance, log_spot = torch.full((paths,), params.v0, **options), torch.zeros(paths, **options)
    results = []
    for day in range(1, int(grid.days[-1]) + 1):
        first, second = torch.randn(2, paths, **options)
        floored = variance.clamp(min=0)
        root = (floored * dt).sqrt()
        log_spot += root * (params.rho * first + (1 - params.rho**2) ** 0.5 * second) - floored * (
            dt / 2
        )
        variance += params.kappa * dt * (params.theta - floored) + params.sigma * root * first
        if day in grid.days:
            spot = log_spot.exp()
            payoffs = (
                (spot - np.exp(k) if k > 0 else np.exp(k) - spot).clamp(min=0)
                for k in grid.log_moneyness
            )
            results.append(torch.stack([payoff.mean() for payoff in payoffs]))
    return torch.stack(results).cpu().numpy()
