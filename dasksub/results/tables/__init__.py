"""Tables, and their forms for the terminal, HTML, Markdown and LaTeX."""
