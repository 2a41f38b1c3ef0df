"""The fidelity kernel, exact or from shots, and the SVM solver."""
