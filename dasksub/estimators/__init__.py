"""scikit-learn classifiers and transformers, thin over the solvers."""
