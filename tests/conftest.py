import pytest
from hypothesis import settings
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split

from qc_cstar_qiskit import CStarEncoder
from qc_cstar_qiskit.runtime.work import Sweep

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture(scope="session")
def digits():
    """Images (n, 8, 8) and labels: X_train, X_test, y_train, y_test."""
    data = load_digits()
    return train_test_split(data.images, data.target, test_size=300, random_state=0)


@pytest.fixture(scope="session")
def iris_encoder(iris):
    return CStarEncoder(epochs=40, random_state=0).fit(*iris)


@pytest.fixture
def no_training(monkeypatch):
    """Fail the test if a fit gets as far as training."""
    monkeypatch.setattr(
        "qc_cstar_qiskit.estimators.trained.train",
        lambda *args, **kwargs: pytest.fail("training started"),
    )


@pytest.fixture
def circuits_run(monkeypatch):
    """A list that receives the angles of each circuit that any runner sweeps."""
    seen, pub = [], Sweep.pub

    def watched(self, compiled, runs):
        seen.extend((made := pub(self, compiled, runs)).values)
        return made

    monkeypatch.setattr(Sweep, "pub", watched)
    return seen
