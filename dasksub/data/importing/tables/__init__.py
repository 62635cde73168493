"""Tables of any format: their header, their columns and the features that those make."""
