import pytest

from necker import BoltzmannImputer


@pytest.fixture(params=[0])
def seed(request):
    """The tests hold for any seed; list more here to check that."""
    return request.param


@pytest.fixture
def imputer(seed):
    return BoltzmannImputer(steps=300, random_state=seed, threads=1)
