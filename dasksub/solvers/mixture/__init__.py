"""Mixture NSC: a Gaussian for each class, from which any pixel may be an outlier."""
