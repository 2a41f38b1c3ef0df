from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from qc_cstar_qiskit import AmplitudeEncoder, CStarClassifier, CStarEncoder, FidelitySVC

ESTIMATORS = [
    AmplitudeEncoder(),
    CStarEncoder(num_qubits=2, epochs=3),
    CStarEncoder(num_qubits=2, ansatz="dense", objective="reconstruct", epochs=3),
    CStarClassifier(num_circuits=2, epochs=10),
    FidelitySVC(CStarEncoder(num_qubits=2, epochs=30)),
]


def expected_failures(estimator):
    if isinstance(estimator, AmplitudeEncoder):
        return {
            "check_complex_data": "complex rows are states",
            "check_estimators_dtypes": "its integer data has a zero row, which is not a state",
        }
    if isinstance(estimator, FidelitySVC):
        reason = "repeating a row changes the batches that the encoder trains on"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_sklearn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    """The trained estimators match columns by name instead, in any order."""
    for estimator in (AmplitudeEncoder(), FidelitySVC(AmplitudeEncoder())):
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
