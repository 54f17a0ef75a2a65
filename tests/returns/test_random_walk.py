import numpy as np
import pytest
import torch
from scipy import stats

import heston_vae as hv


def test_log_prob_is_that_of_the_joint_normal():
    sizes, times = [0.1, 2.0], np.arange(1, 6)
    walk = hv.GaussianRandomWalk(6, sizes)
    paths = walk.sample((3,))
    for n, size in enumerate(sizes):
        joint = stats.multivariate_normal(cov=size**2 * np.minimum.outer(times, times))
        np.testing.assert_allclose(walk.log_prob(paths)[:, n], joint.logpdf(paths[:, n, 1:]))
    assert (walk.log_prob(paths + 1) == -np.inf).all()


def test_samples_start_at_zero_spread_out_and_carry_gradients():
    torch.manual_seed(0)
    step_size = torch.tensor(0.5, requires_grad=True)
    walk = hv.GaussianRandomWalk(10, step_size).expand((20_000,))
    paths = walk.rsample()
    assert (paths[:, 0] == 0).all()
    torch.testing.assert_close(paths.var(dim=0), walk.variance[0], rtol=0.05, atol=0)
    assert torch.autograd.grad(paths[:, -1].square().mean(), step_size)[0] == pytest.approx(
        9, rel=0.05
    )


@pytest.mark.parametrize("arguments", [(0, 1.0), (5, -1.0), (5, torch.tensor(0.0))])
def test_refuses_bad_arguments(arguments):
    with pytest.raises(ValueError, match=r"length|step_size"):
        hv.GaussianRandomWalk(*arguments)
