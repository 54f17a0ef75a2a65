import numpy as np

import heston_vae as hv


def test_the_articles_walk_has_equal_steps_in_unbiased_directions():
    steps = np.diff(hv.random_walk(4, 5000), axis=0)
    np.testing.assert_allclose(np.linalg.norm(steps, axis=1), 0.2)
    np.testing.assert_allclose(np.cov(steps.T), 0.01 * np.eye(4), atol=6e-4)


def test_the_typical_walk_is_a_smooth_loop_of_prior_draws():
    walk = hv.typical_walk(4, 10_000)
    steps = np.linalg.norm(walk - np.roll(walk, 1, axis=0), axis=1)
    assert abs(walk.std() - 1) < 0.05 and abs(np.sqrt(np.mean(steps**2)) - 0.2) < 0.01
    assert steps.max() < 0.6


def test_a_morph_visits_each_stop():
    stops = np.array([[0, 1], [2, 3], [-1, 0]])
    np.testing.assert_allclose(hv.morph(stops, 10)[::10], stops)
