"""Starting or joining a cluster, and following its workers."""
