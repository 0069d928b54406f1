import numpy as np

from edgekit.tasks.scores import paired_difference


def test_the_interval_covers_the_true_difference_about_95_times_in_100():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        kind = random.choice(["both", "lost", "gained", "neither"], 500, p=[0.92, 0.03, 0.01, 0.04])
        low, high = paired_difference(np.isin(kind, ["both", "lost"]), np.isin(kind, ["both", "gained"])).ci95
        covered.append(low <= -0.02 <= high)
    assert 0.93 < np.mean(covered) < 0.98


def test_full_agreement_on_few_images_is_not_certainty():
    difference = paired_difference(np.ones(20, bool), np.ones(20, bool))
    assert difference.value == 0
    assert difference.ci95[0] < -0.1 < 0.1 < difference.ci95[1]
