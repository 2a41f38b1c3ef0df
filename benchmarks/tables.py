"""Five-fold accuracy on small tables, with defaults, beside a scaled RBF SVM on the same folds."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from qc_cstar_qiskit import FidelitySVC, load_data

TARGETS = {
    "penguins.csv": "species",
    "winequality-red.csv": "quality",
    "sonar.csv": -1,
    "breast-cancer-wisconsin.data": -1,
}


def rbf() -> Pipeline:
    """Return scikit-learn's default SVM, after its own filling, scaling and one-hot encoding."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, SVC())


def main() -> None:
    """Print one line per table, and the means."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=f"holds {', '.join(TARGETS)}")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tables = {"iris": load_iris(return_X_y=True, as_frame=True)}
    tables |= {name: load_data(args.data / name, target) for name, target in TARGETS.items()}
    scores = []
    for name, (X, y) in tables.items():
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        models = FidelitySVC(random_state=0), rbf()
        scores.append(
            [cross_val_score(m, X.rename(columns=str), y, cv=folds).mean() for m in models]
        )
        print("{}: ours {:.4f}, RBF SVM {:.4f}".format(name, *scores[-1]), flush=True)
    print("mean: ours {:.4f}, RBF SVM {:.4f}".format(*np.mean(scores, axis=0)))


if __name__ == "__main__":
    main()
