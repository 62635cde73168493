"""Files to pass on: the HTML report and the exports."""
