from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from qc_cstar_qiskit import (
    AmplitudeEncoder,
    CStarClassifier,
    CStarEncoder,
    CStarSequenceEncoder,
    FidelitySVC,
)

ESTIMATORS = [
    AmplitudeEncoder(),
    CStarEncoder(num_qubits=2, epochs=3),
    CStarEncoder(num_qubits=2, ansatz="dense", objective="reconstruct", epochs=3),
    CStarSequenceEncoder(num_qubits=2, epochs=1),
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
    if isinstance(estimator, CStarSequenceEncoder):
        return {
            "check_n_features_in": "a table's columns are steps, and n_features_in_ is channels",
            "check_n_features_in_after_fitting": "the same",
            "check_transformer_general": "a series of another length is not an error",
            "check_estimators_empty_data_messages": "the error speaks of series, not features",
            "check_dtype_object": "a cell that is not a number is a ValueError, not a TypeError",
        }
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_sklearn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    """The trained estimators match columns by name instead, in any order."""
    for estimator in (AmplitudeEncoder(), FidelitySVC(AmplitudeEncoder())):
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
