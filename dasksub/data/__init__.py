"""The zarr dataset and its writer, the importing of users' files, and the catalogue."""
