"""Running a sweep's stages in one process: loading, fitting and scoring."""
