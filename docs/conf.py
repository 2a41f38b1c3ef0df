"""Sphinx's settings. The source folder is the repository's root, so links work as they are."""

import logging
import sys
from pathlib import Path

import qc_cstar_qiskit

sys.path.insert(0, str(Path(__file__).parent))
# The theme turns on every library's INFO messages.
logging.getLogger("qiskit").setLevel(logging.WARNING)

project = "qc_cstar_qiskit"
release = qc_cstar_qiskit.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "generated",
]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "tutorials/**"]
exclude_patterns = [".*", "build", "**/.ipynb_checkpoints"]

myst_heading_anchors = 3
nb_execution_mode = "off"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 120

add_module_names = False
autodoc_inherit_docstrings = False
autodoc_member_order = "groupwise"
autosummary_generate = False
maximum_signature_line_length = 88
napoleon_numpy_docstring = False
napoleon_use_ivar = True
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = False
html_show_copyright = False
