"""Every use of a library's private parts, by library. A test in tests/compat names each."""
