"""The sweep file, its expansion into evaluations, and the plan."""
