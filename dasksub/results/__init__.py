"""Views, statistics, tables, plots and the report."""
