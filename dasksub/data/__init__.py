"""The zarr dataset, its readers, the catalogue and the MNIST variations."""
