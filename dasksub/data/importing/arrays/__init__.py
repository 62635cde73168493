"""Files of named arrays: finding the samples and the labels among them."""
