import pytensor
import pytest


def pytest_itemcollected(item):
    """Short runs and odd data are meant."""
    for category in ("ConvergenceWarning", "DataWarning"):
        item.add_marker(pytest.mark.filterwarnings(f"ignore::cestgm_bayes.errors.{category}"))


@pytest.fixture
def interpreted():
    """A few evaluations of a PyTensor graph are over sooner than its compilation."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
