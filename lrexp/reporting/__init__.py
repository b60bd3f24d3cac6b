"""Results for people: the terminal, Markdown, figures and the page."""
