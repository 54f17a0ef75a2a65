"""Gaussian conditioning on a history's log vols: the baseline for completing a surface."""

import numpy as np

NUGGETS = np.logspace(-10, -4, 7)


def conditioning_errors(history, today, shown, hidden):
    """Absolute errors of the `hidden` vols, given the `shown` ones: (nuggets, hidden)."""
    mean, covariance = history.mean(axis=0), np.cov(history.T)
    systems = covariance[np.ix_(shown, shown)] + NUGGETS[:, None, None] * np.eye(len(shown))
    weights = np.linalg.solve(systems, (today - mean)[shown])
    guesses = mean[hidden] + weights @ covariance[np.ix_(shown, hidden)]
    return np.abs(np.exp(guesses) - np.exp(today[hidden]))
